// Merges several channels into one, which closes when they all have.
#include <chrono>
#include <goro/goro.hpp>
#include <iostream>
#include <string>
#include <utility>
#include <vector>

namespace {

using namespace std::chrono_literals;

goro::RecvChan<std::string> Talk(const std::string& name, std::chrono::milliseconds pause) {
  goro::Chan<std::string> lines;
  goro::Go([=] {
    for (int i = 1; i <= 3; ++i) {
      goro::Sleep(pause);
      lines.Send(name + ' ' + std::to_string(i));
    }
    lines.Close();
  });
  return lines;
}

template <class T>
goro::RecvChan<T> Merge(std::vector<goro::RecvChan<T>> inputs) {
  goro::Chan<T> merged;
  goro::Go([inputs = std::move(inputs), merged] {
    goro::WaitGroup copiers;
    for (const goro::RecvChan<T>& input : inputs) {
      copiers.Go([&] {
        for (auto value : input) merged.Send(std::move(value));
      });
    }
    copiers.Wait();
    merged.Close();
  });
  return merged;
}

}  // namespace

int main() {
  const auto lines = Merge<std::string>({Talk("ann", 7ms), Talk("bob", 11ms), Talk("eve", 17ms)});
  for (const std::string& line : lines) std::cout << line << '\n';
}
