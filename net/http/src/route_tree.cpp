// Grows and searches the tree of routes.
#include "route_tree.hpp"

#include <bit>
#include <functional>

#include "absl/strings/str_cat.h"
#include "text.hpp"
#include "url_parts.hpp"

namespace goro::http::detail {

// The link that leads to the node for `key`, or that would.
template <class Link>
Link& RouteTree::Locate(Link* literals, std::string_view key) {
  Node* node = *literals;
  if (node == nullptr || node->key == key) return *literals;
  for (size_t hash = std::hash<std::string_view>()(key);; hash = std::rotr(hash, 1)) {
    Link& link = node->siblings[hash & 1];
    node = link;
    if (node == nullptr || node->key == key) return link;
  }
}

const RouteTree::Node* RouteTree::Literal(const Node& parent, std::string_view key) {
  // A link that Locate saw empty may have been given to another key since.
  const Node* node = Locate(&parent.literals, key);
  return node != nullptr && node->key == key ? node : nullptr;
}

[[gnu::noinline]] const RouteTree::Node* RouteTree::EscapedLiteral(const Node& parent,
                                                                   std::string_view segment) {
  if (segment.find('%') == std::string_view::npos) return Literal(parent, segment);
  std::string decoded;
  PathUnescape(segment, decoded);
  return Literal(parent, decoded);
}

// An empty key is the wildcard.
RouteTree::Node& RouteTree::Child(Node& parent, std::string_view key) {
  std::atomic<Node*>& link = key.empty() ? parent.wildcard : Locate(&parent.literals, key);
  if (link == nullptr) {
    Node& node = nodes_.emplace_back();
    node.key = key;
    link = &node;
  }
  return *link;
}

absl::Status RouteTree::Add(Route route) {
  const std::scoped_lock lock(mutex_);
  for (const Route& earlier : routes_) {
    if (route.pattern.ConflictsWith(earlier.pattern)) {
      return absl::AlreadyExistsError(
          absl::StrCat("conflicts with pattern ", Quote(earlier.pattern.text),
                       ": some requests match both, and neither is more specific"));
    }
  }
  const Route& added = routes_.emplace_back(std::move(route));
  Node* node = &Child(Child(root_, added.pattern.host), added.pattern.method);
  std::atomic<const Route*>* slot = nullptr;
  for (const auto& [kind, text] : added.pattern.segments) {
    if (kind == Segment::Kind::kRest) {
      slot = &node->rest;
    } else if (kind == Segment::Kind::kEnd) {
      slot = &node->end;
    } else {
      node = &Child(*node, kind == Segment::Kind::kLiteral ? std::string_view(text) : "");
      slot = &node->route;
    }
  }
  *slot = &added;  // A pattern has a segment.
  return absl::OkStatus();
}

// It recurses no deeper than the longest pattern.
const Route* RouteTree::FindPath(const Node* node, std::string_view path) {
  if (node == nullptr) return nullptr;
  if (path.empty()) return node->route;
  const Route* route = nullptr;
  if (path == "/") {
    route = node->end;
  } else {
    const std::string_view segment = TakeSegment(path);
    route = FindPath(EscapedLiteral(*node, segment), path);
    if (route == nullptr) route = FindPath(node->wildcard, path);
  }
  return route != nullptr ? route : node->rest.load();
}

const Route* RouteTree::FindMethod(const Node* host, std::string_view method,
                                   std::string_view path) {
  if (host == nullptr) return nullptr;
  const Route* route = FindPath(Literal(*host, method), path);
  if (route == nullptr && method == "HEAD") route = FindPath(Literal(*host, "GET"), path);
  return route != nullptr ? route : FindPath(host->wildcard, path);
}

const Route* RouteTree::Find(std::string_view host, std::string_view method,
                             std::string_view path) const {
  const Route* route = host.empty() ? nullptr : FindMethod(Literal(root_, host), method, path);
  return route != nullptr ? route : FindMethod(root_.wildcard, method, path);
}

// It recurses no deeper than the number of methods in patterns.
void RouteTree::CollectMethods(const Node* method, std::string_view path,
                               std::set<std::string_view>& methods) {
  if (method == nullptr) return;
  if (FindPath(method, path) != nullptr) methods.insert(method->key);
  for (const Node* sibling : method->siblings) CollectMethods(sibling, path, methods);
}

void RouteTree::CollectMethods(std::string_view host, std::string_view path,
                               std::set<std::string_view>& methods) const {
  for (const Node* node : std::array<const Node*, 2>{Literal(root_, host), root_.wildcard}) {
    if (node != nullptr) CollectMethods(node->literals, path, methods);
  }
  if (methods.contains("GET")) methods.insert("HEAD");
}

}  // namespace goro::http::detail
