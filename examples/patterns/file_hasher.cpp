// sha256sum in parallel: an ErrGroup with a limit, plain blocking reads, and Ctrl-C as a context.
#include <fcntl.h>
#include <openssl/evp.h>
#include <openssl/sha.h>
#include <unistd.h>

#include <chrono>
#include <goro/goro.hpp>
#include <iostream>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "absl/status/statusor.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_replace.h"

namespace {

using namespace std::chrono_literals;

using Digest = absl::StatusOr<std::string>;

struct File {
  std::string path;
  goro::Chan<Digest> digest{1};
};

Digest HashStream(const goro::Context& ctx, int fd) {
  const std::unique_ptr<EVP_MD_CTX, void (*)(EVP_MD_CTX*)> hash(EVP_MD_CTX_new(), EVP_MD_CTX_free);
  bool ok = hash != nullptr && EVP_DigestInit(hash.get(), EVP_sha256()) == 1;
  std::vector<char> block(256 << 10);
  while (ok) {
    if (absl::Status error = ctx.Err(); !error.ok()) return error;
    // This needs no wrapper: if it blocks, the scheduler gives the P to another thread.
    const ssize_t size = read(fd, block.data(), block.size());
    if (size < 0) return absl::ErrnoToStatus(errno, "read");
    if (size == 0) break;
    ok = EVP_DigestUpdate(hash.get(), block.data(), size) == 1;
  }
  std::string bytes(SHA256_DIGEST_LENGTH, '\0');
  ok = ok && EVP_DigestFinal(hash.get(), reinterpret_cast<uint8_t*>(bytes.data()), nullptr) == 1;
  if (!ok) return absl::InternalError("OpenSSL cannot compute SHA-256");
  return absl::BytesToHexString(bytes);
}

Digest HashFile(const goro::Context& ctx, const std::string& path) {
  const int fd = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (fd < 0) return absl::ErrnoToStatus(errno, "open");
  const absl::Cleanup close_file = [fd] { close(fd); };
  return HashStream(ctx, fd);
}

// Sends each file's digest or error on its channel, unless `ctx` ends first.
absl::Status HashAll(const goro::Context& ctx, const std::vector<File>& files) {
  goro::ErrGroup group(ctx);
  group.SetLimit(int64_t{4} * goro::GOMAXPROCS(0));
  for (const File& file : files) {
    if (!ctx.Err().ok()) break;
    if (file.path == "-") {  // There is only one standard input, so it is not read in parallel.
      file.digest.Send(HashStream(ctx, STDIN_FILENO));
      continue;
    }
    group.Go([&] {
      file.digest.Send(HashFile(ctx, file.path));
      return ctx.Err();
    });
  }
  return group.Wait();
}

// As sha256sum does, it starts the line with a backslash if the name needs escapes.
void Print(const std::string& digest, const std::string& path) {
  const std::string name =
      absl::StrReplaceAll(path, {{"\\", "\\\\"}, {"\n", "\\n"}, {"\r", "\\r"}});
  std::cout << (name == path ? "" : "\\") << digest << "  " << name << '\n' << std::flush;
}

}  // namespace

int main(int argc, char** argv) {
  std::vector<File> files;
  for (int i = 1; i < argc; ++i) files.push_back({.path = argv[i]});
  if (files.empty()) files.push_back({.path = "-"});

  const goro::Context ctx = goro::NotifyContext(goro::Background(), {SIGINT, SIGTERM}).ctx;
  const goro::Chan<absl::Status> finished(1);
  goro::Go([ctx, files, finished] { finished.Send(HashAll(ctx, files)); });

  bool failed = false;
  for (const File& file : files) {
    std::optional<Digest> digest;
    goro::Select(goro::Recv(file.digest, &digest), goro::Recv(ctx.Done()));
    if (!ctx.Err().ok()) {
      std::cerr << "file_hasher: " << ctx.Cause().message() << '\n';
      // A read of a terminal or a pipe may never return, so the wait has a bound.
      goro::Select(goro::Recv(finished), goro::Timeout(200ms));
      return 130;
    }
    if (digest->ok()) {
      Print(**digest, file.path);
    } else {
      std::cerr << "file_hasher: " << file.path << ": " << digest->status().message() << '\n';
      failed = true;
    }
  }
  return finished.Recv()->ok() && !failed && std::cout ? 0 : 1;
}
