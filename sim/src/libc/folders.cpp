// Names in folders. On a node's own disk, each change goes by way of that disk.
#include <dirent.h>
#include <fcntl.h>
#include <unistd.h>
#include <algorithm>
#include <cstdio>
#include <cstring>

#include "libc/interpose.hpp"

namespace fencepost::sim::detail {

void link_folders() {}

namespace {

constexpr std::string_view one_working_folder = "all nodes share the working folder, so use whole paths or openat";

std::optional<std::string> on_own_disk(int folder, const char* path) {
  const machine* host = current_machine;
  return host != nullptr && host->storage ? host->storage->locate(folder, path) : std::nullopt;
}

template <class Real>
int change_name(entry_change::kind what, int folder, const char* path, Real real) {
  const auto found = on_own_disk(folder, path);
  if (!found) return real();
  return finish(enter_node()->storage->change_entry({what, *found}, [&] { return outcome_of(real()); }));
}

/// Fills in the six X's that end `suffix` bytes before the end of `pattern`, until `make` finds the name free.
template <class Make>
int make_unique_name(machine& host, char* pattern, int suffix, Make make) {
  constexpr std::string_view blanks = "XXXXXX";
  constexpr std::string_view letters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789";
  const std::string_view whole = pattern;
  const auto tail = blanks.size() + static_cast<std::size_t>(suffix);
  if (suffix < 0 || whole.size() < tail || !whole.substr(whole.size() - tail).starts_with(blanks))
    return finish(-EINVAL);
  // One draw however many names are taken, since a folder outside the disk may hold those of other runs.
  random chance{host.draw_at_instant()};
  for (;;) {
    std::generate_n(pattern + whole.size() - tail, blanks.size(), [&] { return chance.pick(letters); });
    if (const int made = make(); made >= 0 || errno != EEXIST) return made;
  }
}

}  // namespace

FENCEPOST_LIBC(int, mkdirat, (int folder, const char* path, mode_t mode)) {
  const auto real = [=] { return real_mkdirat(folder, path, mode); };
  // A name that is taken is reported as such, even on a disk that is full.
  if (current_machine == nullptr || faccessat(folder, path, F_OK, 0) == 0) return real();
  return change_name(entry_change::kind::add, folder, path, real);
}

FENCEPOST_LIBC(int, unlinkat, (int folder, const char* path, int flags)) {
  return change_name(entry_change::kind::remove, folder, path, [=] { return real_unlinkat(folder, path, flags); });
}

FENCEPOST_LIBC(int, linkat, (int from_folder, const char* from, int folder, const char* path, int flags)) {
  return change_name(entry_change::kind::link, folder, path,
                     [=] { return real_linkat(from_folder, from, folder, path, flags); });
}

FENCEPOST_LIBC(int, symlinkat, (const char* target, int folder, const char* path)) {
  return change_name(entry_change::kind::add, folder, path, [=] { return real_symlinkat(target, folder, path); });
}

FENCEPOST_LIBC(int, renameat2, (int from_folder, const char* from, int folder, const char* path, unsigned flags)) {
  const auto real = [=] { return real_renameat2(from_folder, from, folder, path, flags); };
  const auto source = on_own_disk(from_folder, from);
  const auto target = on_own_disk(folder, path);
  if (!source && !target) return real();
  if (!source || !target) return finish(-EXDEV);
  if (*source == *target) return real();
  const auto what = (flags & RENAME_EXCHANGE) != 0 ? entry_change::kind::swap : entry_change::kind::move;
  return finish(enter_node()->storage->change_entry({what, *target, *source}, [&] { return outcome_of(real()); }));
}

#define FENCEPOST_IN_TERMS_OF(name, parameters, arguments, general)                                               \
  FENCEPOST_LIBC(int, name, parameters) {                                                                         \
    return current_machine == nullptr || !current_machine->storage ? real_##name arguments : fencepost_##general; \
  }

FENCEPOST_IN_TERMS_OF(mkdir, (const char* path, mode_t mode), (path, mode), mkdirat(AT_FDCWD, path, mode))
FENCEPOST_IN_TERMS_OF(unlink, (const char* path), (path), unlinkat(AT_FDCWD, path, 0))
FENCEPOST_IN_TERMS_OF(rmdir, (const char* path), (path), unlinkat(AT_FDCWD, path, AT_REMOVEDIR))
FENCEPOST_IN_TERMS_OF(link, (const char* from, const char* path), (from, path),
                      linkat(AT_FDCWD, from, AT_FDCWD, path, 0))
FENCEPOST_IN_TERMS_OF(symlink, (const char* target, const char* path), (target, path),
                      symlinkat(target, AT_FDCWD, path))
FENCEPOST_IN_TERMS_OF(rename, (const char* from, const char* path), (from, path),
                      renameat2(AT_FDCWD, from, AT_FDCWD, path, 0))
FENCEPOST_IN_TERMS_OF(renameat, (int from_folder, const char* from, int folder, const char* path),
                      (from_folder, from, folder, path), renameat2(from_folder, from, folder, path, 0))

FENCEPOST_LIBC(int, remove, (const char* path)) {
  return change_name(entry_change::kind::remove, AT_FDCWD, path, [=] { return real_remove(path); });
}

FENCEPOST_LIBC(int, chdir, (const char* path)) {
  if (on_own_disk(AT_FDCWD, path)) current_machine->refuse("chdir onto a node's disk", one_working_folder);
  return real_chdir(path);
}

FENCEPOST_LIBC(int, fchdir, (int folder)) {
  if (on_own_disk(folder, "")) current_machine->refuse("fchdir onto a node's disk", one_working_folder);
  return real_fchdir(folder);
}

FENCEPOST_LIBC(int, mkostemps, (char* pattern, int suffix, int flags)) {
  if (current_machine == nullptr) return real_mkostemps(pattern, suffix, flags);
  return make_unique_name(*current_machine, pattern, suffix, [=] {
    return open(pattern, (flags & ~O_ACCMODE) | O_RDWR | O_CREAT | O_EXCL, S_IRUSR | S_IWUSR);
  });
}
FENCEPOST_LIBC_ALIAS(mkostemps, mkostemps64)

FENCEPOST_LIBC(int, mkostemp, (char* pattern, int flags)) { return fencepost_mkostemps(pattern, 0, flags); }
FENCEPOST_LIBC_ALIAS(mkostemp, mkostemp64)

FENCEPOST_LIBC(int, mkstemps, (char* pattern, int suffix)) { return fencepost_mkostemps(pattern, suffix, 0); }
FENCEPOST_LIBC_ALIAS(mkstemps, mkstemps64)

FENCEPOST_LIBC(int, mkstemp, (char* pattern)) { return fencepost_mkostemps(pattern, 0, 0); }
FENCEPOST_LIBC_ALIAS(mkstemp, mkstemp64)

FENCEPOST_LIBC(char*, mkdtemp, (char* pattern)) {
  if (current_machine == nullptr) return real_mkdtemp(pattern);
  return make_unique_name(*current_machine, pattern, 0, [=] { return fencepost_mkdir(pattern, S_IRWXU); }) < 0
             ? nullptr
             : pattern;
}

// The real order depends on the file system, and this one on the seed.
FENCEPOST_LIBC(dirent*, readdir, (DIR * folder)) {
  machine* host = current_machine;
  if (host == nullptr || !host->storage) return real_readdir(folder);
  auto found = host->storage->listings.find(folder);
  if (found == host->storage->listings.end()) {
    const int saved = errno;
    const bool is_on_disk = host->storage->locate(dirfd(folder), "").has_value();
    errno = saved;
    if (!is_on_disk) return real_readdir(folder);
    found = host->storage->listings.try_emplace(folder).first;
    while (const dirent* each = real_readdir(folder)) {
      std::memcpy(&found->second.left.emplace_back(), each, std::min<std::size_t>(each->d_reclen, sizeof(dirent)));
    }
    std::ranges::sort(found->second.left, {}, [&](const dirent& each) {
      return mix(host->identity, std::string_view{std::data(each.d_name)});
    });
  }
  disk::listing& names = found->second;
  if (names.left.empty()) return nullptr;
  names.current = names.left.back();
  names.left.pop_back();
  return &names.current;
}
FENCEPOST_LIBC_ALIAS(readdir, readdir64)

FENCEPOST_LIBC(void, rewinddir, (DIR * folder)) {
  if (const machine* host = current_machine; host != nullptr && host->storage) host->storage->listings.erase(folder);
  real_rewinddir(folder);
}

FENCEPOST_LIBC(int, closedir, (DIR * folder)) {
  if (const machine* host = current_machine; host != nullptr && host->storage && folder != nullptr) {
    host->storage->listings.erase(folder);
    host->storage->note_closed(dirfd(folder));
  }
  return real_closedir(folder);
}

}  // namespace fencepost::sim::detail
