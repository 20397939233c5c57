// The C library's own streams call its `read` and `write` directly, so those that matter here are made to call ours.
#include <fcntl.h>
#include <stdio_ext.h>
#include <unistd.h>
#include <algorithm>
#include <cstdarg>
#include <cstdio>
#include <cstdlib>
#include <cwchar>

#include "kernel/stream.hpp"
#include "libc/interpose.hpp"

// NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp,readability-identifier-naming)
extern "C" [[gnu::weak]] void __lsan_ignore_object(const void*);

namespace fencepost::sim::detail {

void link_streams() {}

namespace {

constexpr int no_descriptor = -2;  // What glibc gives a stream that is open but has none.

// Its buffer is in use throughout, so no other thread may get a turn in here unless the call has to wait.
class uninterrupted {
 public:
  uninterrupted() { ++switches_held_off; }
  uninterrupted(const uninterrupted&) = delete;
  uninterrupted& operator=(const uninterrupted&) = delete;
  ~uninterrupted() { --switches_held_off; }
};

// The C library's lock would keep a second thread out while the first waits in here, but it cannot be simulated.
template <class Transfer>
ssize_t with_sole_use(stream& used, Transfer transfer) {
  const auto refuse = [] {
    current_machine->refuse("a FILE that one thread uses while another waits in it", "guard it with a mutex");
  };
  if (used.owner == nullptr || current_machine == nullptr) return transfer();
  if (std::exchange(used.is_busy, true)) refuse();
  const std::size_t buffered = __fpending(used.file);
  const ssize_t result = transfer();
  used.is_busy = false;
  if (__fpending(used.file) != buffered) refuse();
  return result;
}

ssize_t read_stream(void* cookie, char* bytes, std::size_t size) {
  stream& from = *static_cast<stream*>(cookie);
  return with_sole_use(from, [&] { return read(from.fd, bytes, size); });
}

ssize_t write_stream(void* cookie, const char* bytes, std::size_t size) {
  const uninterrupted meanwhile;
  stream& to = *static_cast<stream*>(cookie);
  if (to.fd < 0) return static_cast<ssize_t>(size);
  return std::max<ssize_t>(with_sole_use(to, [&] { return write(to.fd, bytes, size); }), 0);
}

int seek_stream(void* cookie, off64_t* offset, int whence) {
  *offset = lseek(static_cast<stream*>(cookie)->fd, *offset, whence);
  return *offset < 0 ? -1 : 0;
}

int close_stream(void* cookie) {
  const std::unique_ptr<stream> closed{static_cast<stream*>(cookie)};
  if (closed->owner != nullptr) std::erase(closed->owner->streams, closed.get());
  return closed->fd < 0 ? 0 : close(closed->fd);
}

std::FILE* open_stream(machine* owner, int fd, const char* mode) {
  if (fd < 0) return nullptr;
  // `fopencookie` looks for a plus only at the start.
  const std::string plain_mode =
      mode[0] + std::string{std::string_view{mode}.find('+') != std::string_view::npos ? "+" : ""};
  auto made = std::make_unique<stream>(stream{fd, owner});
  made->file = fopencookie(made.get(), plain_mode.c_str(), {read_stream, write_stream, seek_stream, close_stream});
  if (made->file == nullptr) return nullptr;
  made->file->_fileno = fd;  // For `fileno`, which is also how C++ streams find what to read and write.
  __fsetlocking(made->file, FSETLOCKING_BYCALLER);  // Its lock is one that the simulator cannot wait for, or release.
  if (owner != nullptr) owner->streams.push_back(made.get());
  // A leak checker cannot see that the stream holds it.
  if (__lsan_ignore_object != nullptr) __lsan_ignore_object(made.get());
  return made.release()->file;
}

int flags_for(std::string_view mode) {
  mode = mode.substr(0, mode.find(','));
  const auto has = [mode](char letter) { return mode.find(letter) != std::string_view::npos; };
  int flags = mode.starts_with('r') ? O_RDONLY : O_WRONLY;
  if (has('+')) flags = O_RDWR;
  if (mode.starts_with('w')) flags |= O_CREAT | O_TRUNC;
  if (mode.starts_with('a')) flags |= O_CREAT | O_APPEND;
  return flags | (has('x') ? O_EXCL : 0) | (has('e') ? O_CLOEXEC : 0);
}

bool is_mode(const char* mode) { return std::string_view{"rwa"}.find(mode[0]) != std::string_view::npos; }

/// What `fflush(NULL)` does, where `flush_real` alone would reach the streams of every node.
template <class Real>
int flush_own_streams(machine& host, Real flush_real) {
  int result = 0;
  // NOLINTNEXTLINE(modernize-loop-convert): a flush may wait, while another thread opens or closes a stream.
  for (std::size_t index = 0; index < host.streams.size(); ++index) {
    if (std::FILE* file = host.streams[index]->file; __fpending(file) > 0) result |= std::fflush(file);
  }
  std::vector<std::pair<std::FILE*, char*>> hidden;
  for (const auto& node : host.world.machines()) {
    for (const stream* each : node->streams)
      hidden.emplace_back(each->file, std::exchange(each->file->_IO_write_ptr, each->file->_IO_write_base));
  }
  result |= flush_real();
  for (const auto& [file, written_to] : hidden) file->_IO_write_ptr = written_to;
  return result;
}

void require_narrow(std::FILE* file) {
  machine* host = current_machine;
  if (host != nullptr && std::ranges::count(host->streams, file, &stream::file) != 0)
    host->refuse("wide I/O on a FILE of a node's disk or socket", "use std::wfstream");
}

bool gives_chance(std::string_view path) {
  return path == "/dev/urandom" || path == "/dev/random" || path == random_id_file;
}

}  // namespace

void detach_streams(machine& host) {
  for (stream* each : std::exchange(host.streams, {})) {
    __fpurge(each->file);
    each->file->_fileno = no_descriptor;
    *each = {.file = each->file};
  }
}

FENCEPOST_LIBC(std::FILE*, fopen, (const char* path, const char* mode)) {
  machine* host = current_machine;
  if (host == nullptr || path == nullptr || !is_mode(mode)) return real_fopen(path, mode);
  if (host->storage && host->storage->locate(AT_FDCWD, path)) {
    const int fd = open(path, flags_for(mode), DEFFILEMODE);
    if (fd >= 0 && (flags_for(mode) & (O_APPEND | O_ACCMODE)) == (O_APPEND | O_WRONLY)) lseek(fd, 0, SEEK_END);
    return open_stream(host, fd, mode);
  }
  if (gives_chance(path)) {
    // With no buffer, since it may be kept in a static, and bytes read ahead would pass to another node or run.
    std::FILE* const device = open_stream(nullptr, open(path, flags_for(mode), DEFFILEMODE), mode);
    if (device != nullptr) std::ignore = std::setvbuf(device, nullptr, _IONBF, 0);
    return device;
  }
  std::FILE* const file = real_fopen(path, mode);
  if (file != nullptr) file->_fileno = keep_apart(*host, file->_fileno);
  return file;
}
FENCEPOST_LIBC_ALIAS(fopen, fopen64)

FENCEPOST_LIBC(std::FILE*, fdopen, (int fd, const char* mode)) {
  machine* host = current_machine;
  if (host == nullptr || !is_mode(mode)) return real_fdopen(fd, mode);
  if (host->descriptors.find(fd) != nullptr) return open_stream(host, fd, mode);
  if (struct stat status{}; fstat(fd, &status) == 0 && is_random_device(status)) return open_stream(nullptr, fd, mode);
  if (disk_behind(host, fd) == nullptr) return real_fdopen(fd, mode);
  if (mode[0] == 'a') fcntl(fd, F_SETFL, fcntl(fd, F_GETFL) | O_APPEND);
  return open_stream(host, fd, mode);
}

FENCEPOST_LIBC(std::FILE*, freopen, (const char* path, const char* mode, std::FILE* file)) {
  if (current_machine != nullptr && path != nullptr && gives_chance(path))
    current_machine->refuse("freopen of a random device", "use fopen");
  if (machine* host = current_machine; host != nullptr && host->storage) {
    if (host->storage->has_open(fileno(file)) || host->storage->locate(AT_FDCWD, path))
      host->refuse("freopen on a node's disk", "use fopen");
  }
  return real_freopen(path, mode, file);
}
FENCEPOST_LIBC_ALIAS(freopen, freopen64)

// A fault may strike just before, since it cannot inside.
FENCEPOST_LIBC(int, fflush, (std::FILE * file)) {
  machine* host = current_machine;
  if (host != nullptr && file == nullptr) return flush_own_streams(*host, [] { return real_fflush(nullptr); });
  if (host != nullptr && disk_behind(host, file->_fileno) != nullptr) host->aim_point();
  return real_fflush(file);
}

// A thread that waited or was killed with the real lock would stop every other for good.
FENCEPOST_LIBC(void, flockfile, (std::FILE * file)) {
  if (current_machine == nullptr) return real_flockfile(file);
  ++switches_held_off;
}

FENCEPOST_LIBC(int, ftrylockfile, (std::FILE * file)) {
  if (current_machine == nullptr) return real_ftrylockfile(file);
  ++switches_held_off;
  return 0;
}

FENCEPOST_LIBC(void, funlockfile, (std::FILE * file)) {
  if (current_machine == nullptr) return real_funlockfile(file);
  --switches_held_off;
}

FENCEPOST_LIBC(int, fclose, (std::FILE * file)) {
  if (machine* host = current_machine; host != nullptr && file != nullptr) {
    if (disk_behind(host, file->_fileno) != nullptr && __fpending(file) > 0) host->aim_point();
    std::erase(host->locked_files, file->_fileno);
  }
  return real_fclose(file);
}

#define FENCEPOST_WIDE(result, name, parameters, arguments) \
  FENCEPOST_LIBC(result, name, parameters) {                \
    require_narrow(file);                                   \
    return real_##name arguments;                           \
  }

FENCEPOST_WIDE(wint_t, fgetwc, (std::FILE * file), (file))
FENCEPOST_LIBC_ALIAS(fgetwc, getwc)
FENCEPOST_WIDE(wint_t, fputwc, (wchar_t letter, std::FILE* file), (letter, file))
FENCEPOST_LIBC_ALIAS(fputwc, putwc)
FENCEPOST_WIDE(wint_t, ungetwc, (wint_t letter, std::FILE* file), (letter, file))
FENCEPOST_WIDE(wchar_t*, fgetws, (wchar_t * text, int size, std::FILE* file), (text, size, file))
FENCEPOST_WIDE(int, fputws, (const wchar_t* text, std::FILE* file), (text, file))
FENCEPOST_WIDE(int, vfwprintf, (std::FILE * file, const wchar_t* format, va_list rest), (file, format, rest))

FENCEPOST_LIBC(int, vdprintf, (int fd, const char* format, va_list rest)) {
  if (current_machine == nullptr) return real_vdprintf(fd, format, rest);
  char* made = nullptr;
  const int size = vasprintf(&made, format, rest);
  if (size < 0) return size;
  const std::unique_ptr<char, void (*)(void*)> text{made, std::free};
  return static_cast<int>(write(fd, made, static_cast<std::size_t>(size)));
}

FENCEPOST_LIBC(int, __vdprintf_chk, (int fd, int level, const char* format, va_list rest)) {
  return current_machine == nullptr ? real___vdprintf_chk(fd, level, format, rest)
                                    : fencepost_vdprintf(fd, format, rest);
}

// NOLINTBEGIN(cert-dcl50-cpp)
FENCEPOST_LIBC(int, dprintf, (int fd, const char* format, ...)) {
  va_list rest;
  va_start(rest, format);
  const int size = fencepost_vdprintf(fd, format, rest);
  va_end(rest);
  return size;
}

FENCEPOST_LIBC(int, __dprintf_chk, (int fd, int level, const char* format, ...)) {
  va_list rest;
  va_start(rest, format);
  const int size = fencepost___vdprintf_chk(fd, level, format, rest);
  va_end(rest);
  return size;
}

FENCEPOST_LIBC(int, fwprintf, (std::FILE * file, const wchar_t* format, ...)) {
  va_list rest;
  va_start(rest, format);
  const int size = fencepost_vfwprintf(file, format, rest);
  va_end(rest);
  return size;
}
// NOLINTEND(cert-dcl50-cpp)

}  // namespace fencepost::sim::detail
