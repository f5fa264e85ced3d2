// Finding the most specific pattern for a request, with no lock.
#pragma once

#include <array>
#include <atomic>
#include <deque>
#include <mutex>
#include <set>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "goro/net/http/handler.hpp"
#include "pattern.hpp"

namespace goro::http::detail {

struct Route {
  Pattern pattern;
  Handler handler;
};

// The levels are the host, the method, and then the path's segments. Trying the literal child
// before the wildcard at each level finds the most specific pattern, given that none conflict.
//
// The tree only grows. Each link is set once, under `mutex_`, by a store that publishes a finished
// node or route to the loads of the readers.
class RouteTree {
 public:
  // Fails if it conflicts with an earlier route.
  absl::Status Add(Route route);

  [[nodiscard]] bool has_hosts() const { return root_.literals != nullptr; }

  // `host` is in lower case, and `path` is clean and escaped. Null if nothing matches.
  [[nodiscard]] const Route* Find(std::string_view host, std::string_view method,
                                  std::string_view path) const;

  // Adds the methods that some pattern names for this host and path.
  void CollectMethods(std::string_view host, std::string_view path,
                      std::set<std::string_view>& methods) const;

 private:
  struct Node {
    std::string key;
    // A node's literal children form a binary tree, which the bits of a key's hash lead through.
    std::array<std::atomic<Node*>, 2> siblings{};
    std::atomic<Node*> literals{nullptr};
    std::atomic<Node*> wildcard{nullptr};
    std::atomic<const Route*> route{nullptr};  // For a path that ends here,
    std::atomic<const Route*> end{nullptr};    // or after one more slash,
    std::atomic<const Route*> rest{nullptr};   // or anywhere after that slash.
  };

  template <class Link>
  static Link& Locate(Link* literals, std::string_view key);
  static const Node* Literal(const Node& parent, std::string_view key);
  static const Node* EscapedLiteral(const Node& parent, std::string_view segment);
  static const Route* FindMethod(const Node* host, std::string_view method, std::string_view path);
  static const Route* FindPath(const Node* node, std::string_view path);
  static void CollectMethods(const Node* method, std::string_view path,
                             std::set<std::string_view>& methods);
  Node& Child(Node& parent, std::string_view key);

  Node root_;
  std::mutex mutex_;
  std::deque<Node> nodes_;    // Guarded by `mutex_`.
  std::deque<Route> routes_;  // Guarded by `mutex_`.
};

}  // namespace goro::http::detail
