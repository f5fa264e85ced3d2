#include "fatal.hpp"

#include <cxxabi.h>
#include <unistd.h>

#include <exception>
#include <string>
#include <typeinfo>

#include "goro/panic.hpp"
#include "machine.hpp"

namespace goro::detail {

std::array<char, 432> Label(const Goroutine& goroutine) {
  std::array<char, 432> label{};
  size_t size = 0;
  const auto append = [&]<class... Args>(const absl::FormatSpec<Args...>& format, Args... args) {
    size += absl::SNPrintF(label.data() + size, label.size() - size, format, args...);
  };
  append.operator()<uint64_t>("goroutine %d", goroutine.id);
  if (goroutine.name_size == 0) return label;
  append.operator()<>(" \"");
  for (const unsigned char c : std::string_view(goroutine.name.data(), goroutine.name_size)) {
    if (c < ' ' || c == '"' || c == '\\' || c == 0x7f) {
      append.operator()<int>("\\x%02x", c);
    } else {
      label[size++] = static_cast<char>(c);
    }
  }
  append.operator()<>("\"");
  return label;
}

void ThrowPanic(const char* message) { throw Panic(message); }

void Fatal(std::string_view message) {
  WriteToStderr("fatal error: ");
  WriteToStderr(message);
  WriteToStderr("\n");
  _exit(2);
}

void FatalException() {
  const std::type_info* type = abi::__cxa_current_exception_type();
  const char* name =
      type != nullptr ? abi::__cxa_demangle(type->name(), nullptr, nullptr, nullptr) : nullptr;
  std::string message =
      absl::StrFormat("uncaught exception in %s: %s", Label(*CurrentThread()->current).data(),
                      name != nullptr ? name : "of an unknown type");
  try {
    if (type != nullptr) throw;
  } catch (const std::exception& exception) {
    absl::StrAppendFormat(&message, ": %s", exception.what());
  } catch (...) {  // NOLINT(bugprone-empty-catch): its type is all that is known of it.
  }
  Fatal(message);
}

}  // namespace goro::detail
