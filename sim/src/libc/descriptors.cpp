#include <fcntl.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <climits>
#include <cstdlib>

#include "kernel/counters.hpp"
#include "kernel/stopped_threads.hpp"
#include "libc/interpose.hpp"
#include "network/pipe.hpp"

namespace fencepost::sim::detail {

void link_descriptors() {}

int open_descriptor(std::unique_ptr<descriptor> made, int flags) {
  machine& host = made->owner;
  if (!host.alive()) return finish(no_such_descriptor(host));
  made->nonblocking = (flags & O_NONBLOCK) != 0;
  return host.descriptors.add(std::move(made), (flags & O_CLOEXEC) != 0);
}

int open_pair(std::array<std::unique_ptr<descriptor>, 2> made, int flags, int* ends) {
  if (ends == nullptr) return finish(-EFAULT);
  const int first = open_descriptor(std::move(made[0]), flags);
  if (first < 0) return first;
  ends[0] = first;
  ends[1] = open_descriptor(std::move(made[1]), flags);
  return 0;
}

syscall_result no_such_descriptor(machine& host) { return host.alive() ? -EBADF : -ECONNRESET; }

int keep_apart(const machine& host, int real_fd) {
  if (!host.descriptors.covers(real_fd)) return real_fd;
  const inside nowhere{nullptr};
  const int command = (fcntl(real_fd, F_GETFD) & FD_CLOEXEC) != 0 ? F_DUPFD_CLOEXEC : F_DUPFD;
  const int least = host.descriptors.is_in_range(real_fd) ? 2 * descriptor_table::first_low : real_fd + 1;
  const int moved = fcntl(real_fd, command, least);
  close(real_fd);
  return moved < 0 ? finish(-EMFILE) : keep_apart(host, moved);
}

disk* disk_behind(const machine* host, int fd) {
  return host != nullptr && host->storage && host->storage->has_open(fd) ? host->storage.get() : nullptr;
}

namespace {

// Files and the standard streams are real. A socket opened outside the node would be a way out of it.
struct stat check_real(machine& host, int fd) {
  struct stat status{};
  const inside nowhere{nullptr};
  if (fd > STDERR_FILENO && fstat(fd, &status) == 0 && S_ISSOCK(status.st_mode)) {
    const inside again{&host};
    host.refuse("read or write on a socket that was opened outside the node");
  }
  return status;
}

template <class Real>
ssize_t read_parts(machine& host, int fd, buffers parts, Real real) {
  if (host.descriptors.covers(fd)) {
    const auto attempt = [parts](descriptor& source) { return source.read(parts); };
    return finish<ssize_t>(until_ready(host, fd, true, &socket_options::receive_timeout, attempt));
  }
  if (disk* storage = disk_behind(&host, fd)) {
    const syscall_result error = storage->check_read();
    return error != 0 ? finish(error) : real();
  }
  if (!is_random_device(check_real(host, fd))) return real();
  for (const iovec& part : parts) fill_random(host, part.iov_base, part.iov_len);
  return static_cast<ssize_t>(total_size(parts));
}

template <class Real>
ssize_t write_parts(machine& host, int fd, buffers parts, Real real) {
  if (host.descriptors.covers(fd)) return finish<ssize_t>(send_all(host, fd, parts, 0, nullptr));
  if (disk* storage = disk_behind(&host, fd)) {
    return finish<ssize_t>(storage->write(fd, std::nullopt, total_size(parts), [&] { return outcome_of(real()); }));
  }
  check_real(host, fd);
  return real();
}

bool are_parts(const iovec* parts, int count) {
  return count >= 0 && count <= IOV_MAX && (parts != nullptr || count == 0);
}

int note_copy(machine& host, int original, int copy) {
  copy = keep_apart(host, copy);
  if (disk* storage = disk_behind(&host, original); storage != nullptr && copy >= 0) storage->note_open(copy);
  return copy;
}

syscall_result control(machine& host, int fd, int command, std::uintptr_t argument) {
  descriptor* target = host.descriptors.find(fd);
  if (target == nullptr) return -EBADF;
  switch (command) {
    case F_GETFL: return target->access_mode() | (target->nonblocking ? O_NONBLOCK : 0);
    case F_SETFL:
      if ((argument & O_ASYNC) != 0) return host.refuse("fcntl with O_ASYNC");
      target->nonblocking = (argument & O_NONBLOCK) != 0;
      return 0;
    case F_GETFD: return host.descriptors.close_on_exec(fd) ? FD_CLOEXEC : 0;
    case F_SETFD: host.descriptors.close_on_exec(fd) = (argument & FD_CLOEXEC) != 0; return 0;
    case F_DUPFD:
    case F_DUPFD_CLOEXEC:
      if (static_cast<int>(argument) < 0) return -EINVAL;
      return host.descriptors.duplicate(*target, static_cast<int>(argument), command == F_DUPFD_CLOEXEC);
    default: return host.refuse("fcntl with command " + std::to_string(command));
  }
}

// UndefinedBehaviorSanitizer asks whether memory is readable by writing it to a pipe. Clang links it into the program.
bool is_in_sanitizer(const void* code) {
  constexpr std::uintptr_t near = std::uintptr_t{128} << 10U;
  if (!under_sanitizer()) return false;
  const auto distance =
      reinterpret_cast<std::uintptr_t>(code) - reinterpret_cast<std::uintptr_t>(&__sanitizer_set_report_path);
  return distance + near < 2 * near || is_in_library(code, "san.so");
}

}  // namespace

FENCEPOST_LIBC(int, eventfd, (unsigned count, int flags)) {
  machine* host = enter_node();
  if (host == nullptr) return real_eventfd(count, flags);
  if (!has_only(flags, EFD_SEMAPHORE | EFD_NONBLOCK | EFD_CLOEXEC)) return finish(-EINVAL);
  return open_descriptor(std::make_unique<event_fd>(*host, count, (flags & EFD_SEMAPHORE) != 0), flags);
}

FENCEPOST_LIBC(int, pipe2, (int* ends, int flags)) {
  machine* host = enter_node();
  if (host == nullptr) return real_pipe2(ends, flags);
  if (release_signal_set_lock()) {
    host->refuse("Asio's signal_set", "signals come in real time, so leave it out of the code that is simulated");
  }
  if (!has_only(flags, O_NONBLOCK | O_CLOEXEC | O_DIRECT)) return finish(-EINVAL);
  if ((flags & O_DIRECT) != 0) host->refuse("pipe2 with O_DIRECT");
  return open_pair(pipe_end::open(*host), flags, ends);
}

FENCEPOST_LIBC(int, pipe, (int* ends)) {
  if (current_machine == nullptr || is_in_sanitizer(__builtin_return_address(0))) return real_pipe(ends);
  return fencepost_pipe2(ends, 0);
}

FENCEPOST_LIBC(int, close, (int fd)) {
  machine* host = enter_node();
  if (host == nullptr) return real_close(fd);
  if (!host->descriptors.covers(fd)) {
    if (host->storage) host->storage->note_closed(fd);
    std::erase(host->locked_files, fd);
    return real_close(fd);
  }
  if (!host->descriptors.close(fd)) return host->alive() ? finish(-EBADF) : 0;
  if (!host->threads.empty()) host->threads.wake_io();
  return 0;
}

FENCEPOST_LIBC(ssize_t, read, (int fd, void* bytes, size_t size)) {
  machine* host = enter_node();
  if (host == nullptr) return real_read(fd, bytes, size);
  if (bytes == nullptr && size > 0) return finish(-EFAULT);
  const iovec part{bytes, size};
  return read_parts(*host, fd, {&part, 1}, [=] { return real_read(fd, bytes, size); });
}

FENCEPOST_LIBC(ssize_t, readv, (int fd, const iovec* parts, int count)) {
  machine* host = enter_node();
  if (host == nullptr) return real_readv(fd, parts, count);
  if (!are_parts(parts, count)) return finish(count > 0 && count <= IOV_MAX ? -EFAULT : -EINVAL);
  return read_parts(*host, fd, {parts, static_cast<std::size_t>(count)}, [=] { return real_readv(fd, parts, count); });
}

FENCEPOST_LIBC(ssize_t, __read_chk, (int fd, void* bytes, size_t size, size_t capacity)) {
  return size > capacity ? real___read_chk(fd, bytes, size, capacity) : fencepost_read(fd, bytes, size);
}

FENCEPOST_LIBC(ssize_t, write, (int fd, const void* bytes, size_t size)) {
  machine* host = enter_node();
  if (host == nullptr) return real_write(fd, bytes, size);
  if (bytes == nullptr && size > 0) return finish(-EFAULT);
  const iovec part{const_cast<void*>(bytes), size};
  return write_parts(*host, fd, {&part, 1}, [=] { return real_write(fd, bytes, size); });
}

FENCEPOST_LIBC(ssize_t, writev, (int fd, const iovec* parts, int count)) {
  machine* host = enter_node();
  if (host == nullptr) return real_writev(fd, parts, count);
  if (!are_parts(parts, count)) return finish(count > 0 && count <= IOV_MAX ? -EFAULT : -EINVAL);
  return write_parts(*host, fd, {parts, static_cast<std::size_t>(count)},
                     [=] { return real_writev(fd, parts, count); });
}

FENCEPOST_LIBC(int, eventfd_read, (int fd, eventfd_t* count)) {
  if (current_machine == nullptr) return real_eventfd_read(fd, count);
  return fencepost_read(fd, count, sizeof *count) < 0 ? -1 : 0;
}

FENCEPOST_LIBC(int, eventfd_write, (int fd, eventfd_t count)) {
  if (current_machine == nullptr) return real_eventfd_write(fd, count);
  return fencepost_write(fd, &count, sizeof count) < 0 ? -1 : 0;
}

// The last argument of these two is optional, and arrives in a register whether it is declared so or not.
FENCEPOST_LIBC(int, fcntl, (int fd, int command, std::uintptr_t argument)) {
  machine* host = enter_node();
  if (host != nullptr && host->descriptors.covers(fd)) return finish(control(*host, fd, command, argument));
  if (host != nullptr && command == F_OFD_SETLKW) host->refuse("fcntl with F_OFD_SETLKW", "use flock, or F_OFD_SETLK");
  const int result = real_fcntl(fd, command, argument);
  return host != nullptr && (command == F_DUPFD || command == F_DUPFD_CLOEXEC) ? note_copy(*host, fd, result) : result;
}
FENCEPOST_LIBC_ALIAS(fcntl, fcntl64)

FENCEPOST_LIBC(int, ioctl, (int fd, unsigned long request, int* argument)) {
  machine* host = enter_node();
  if (host == nullptr || !host->descriptors.covers(fd)) return real_ioctl(fd, request, argument);
  descriptor* target = host->descriptors.find(fd);
  if (target == nullptr) return finish(-EBADF);
  if ((request == FIONBIO || request == FIONREAD) && argument == nullptr) return finish(-EFAULT);
  switch (request) {
    case FIONBIO: target->nonblocking = *argument != 0; return 0;
    case FIONREAD:
      if (target->available() < 0) return finish(target->available());
      *argument = static_cast<int>(target->available());
      return 0;
    case FIOCLEX:
    case FIONCLEX: host->descriptors.close_on_exec(fd) = request == FIOCLEX; return 0;
    case TCGETS:
    case TIOCGWINSZ: return finish(-ENOTTY);
    default: return finish(host->refuse("ioctl with request " + std::to_string(request)));
  }
}

FENCEPOST_LIBC(int, dup, (int fd)) {
  return current_machine == nullptr ? real_dup(fd) : fencepost_fcntl(fd, F_DUPFD, 0);
}

FENCEPOST_LIBC(int, dup3, (int fd, int copy, int flags)) {
  machine* host = enter_node();
  if (host == nullptr) return real_dup3(fd, copy, flags);
  if (fd == copy || !has_only(flags, O_CLOEXEC)) return finish(-EINVAL);
  if (copy < 0 || fencepost_fcntl(fd, F_GETFD, 0) < 0) return finish(-EBADF);
  if (copy <= STDERR_FILENO) host->refuse("dup2 onto a standard stream", "all nodes share those with the test");
  if (descriptor* target = host->descriptors.find(fd)) {
    host->descriptors.duplicate_to(*target, copy, flags != 0);
    host->descriptors_changed();
    return copy;
  }
  if (host->descriptors.covers(copy)) host->refuse("dup2 of a file onto a simulated descriptor");
  if (host->storage) host->storage->note_closed(copy);
  return note_copy(*host, fd, real_dup3(fd, copy, flags));
}

FENCEPOST_LIBC(int, dup2, (int fd, int copy)) {
  if (current_machine == nullptr) return real_dup2(fd, copy);
  if (fd == copy) return fencepost_fcntl(fd, F_GETFD, 0) < 0 ? -1 : copy;
  return fencepost_dup3(fd, copy, 0);
}

FENCEPOST_LIBC(int, fstat, (int fd, struct stat* status)) {
  const machine* host = current_machine;
  if (host == nullptr || !host->descriptors.covers(fd)) return real_fstat(fd, status);
  descriptor* target = host->descriptors.find(fd);
  if (target == nullptr) return finish(-EBADF);
  *status = {};
  status->st_mode = target->as_socket() != nullptr ? S_IFSOCK | ACCESSPERMS : S_IRUSR | S_IWUSR;
  if (target->access_mode() != O_RDWR) status->st_mode |= S_IFIFO;
  status->st_nlink = 1;
  status->st_blksize = PIPE_BUF;
  return 0;
}
FENCEPOST_LIBC_ALIAS(fstat, fstat64)

FENCEPOST_LIBC(off_t, lseek, (int fd, off_t offset, int whence)) {
  const machine* host = current_machine;
  if (host == nullptr || !host->descriptors.covers(fd)) return real_lseek(fd, offset, whence);
  return finish(host->descriptors.find(fd) == nullptr ? -EBADF : -ESPIPE);
}
FENCEPOST_LIBC_ALIAS(lseek, lseek64)

}  // namespace fencepost::sim::detail
