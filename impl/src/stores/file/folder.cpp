#include "stores/file/folder.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <boost/uuid/name_generator_sha1.hpp>
#include <boost/uuid/uuid_io.hpp>
#include <cstdio>
#include <thread>

#include "common/fields.hpp"
#include "common/scope_exit.hpp"
#include "common/wakeup.hpp"

namespace fencepost::detail::documents {
namespace {

namespace fs = std::filesystem;

struct file_closer {
  void operator()(std::FILE* file) const { std::ignore = std::fclose(file); }
};
using open_stream = std::unique_ptr<std::FILE, file_closer>;

void check_call(bool worked, const char* verb, const fs::path& path) {
  if (!worked) throw std::system_error{errno, std::generic_category(), std::string{verb} + " " + path.string()};
}

store_time file_clock() { return std::chrono::floor<store_time>(std::chrono::system_clock::now().time_since_epoch()); }

fs::path path_for(const fs::path& root, const std::string& id) {
  const std::string name = to_string(boost::uuids::name_generator_sha1{boost::uuids::ns::url()}(id));
  return root / name.substr(0, 2) / (name + ".entry");
}

std::string bytes_in(const fs::path& path) {
  const open_stream file{std::fopen(path.c_str(), "rbe")};
  if (!file && errno == ENOENT) return {};
  struct stat facts{};
  check_call(file && fstat(fileno(file.get()), &facts) == 0, "cannot read", path);
  std::string bytes(static_cast<std::size_t>(facts.st_size), '\0');
  check_call(std::fread(bytes.data(), 1, bytes.size(), file.get()) == bytes.size(), "cannot read", path);
  return bytes;
}

// A file's modification time is when it expires, so that a sweep has to open none.
void replace_file(const fs::path& path, const std::string& bytes, store_time expires) {
  const fs::path part = path.parent_path() / "part";
  const open_stream file{std::fopen(part.c_str(), "wbe")};
  const std::array<timespec, 2> times{{{.tv_nsec = UTIME_OMIT}, {.tv_sec = (expires / std::chrono::seconds{1}) + 1}}};
  // With no buffer, a child that was forked meanwhile has nothing to flush as it exits.
  const bool done = file && std::setvbuf(file.get(), nullptr, _IONBF, 0) == 0 &&
                    std::fwrite(bytes.data(), 1, bytes.size(), file.get()) == bytes.size() &&
                    futimens(fileno(file.get()), times.data()) == 0 && std::rename(part.c_str(), path.c_str()) == 0;
  const int cause = errno;
  if (!done) unlink(part.c_str());
  errno = cause;
  check_call(done, "cannot write", path);
}

/// The system lets go of it if the process dies.
open_stream lock_subfolder(const fs::path& subfolder, deadline by) {
  fs::create_directories(subfolder);
  open_stream held{std::fopen(subfolder.c_str(), "rbe")};
  check_call(held != nullptr, "cannot open", subfolder);
  while (flock(fileno(held.get()), LOCK_EX | LOCK_NB) != 0) {
    check_call(errno == EWOULDBLOCK && steady_now() < by, "cannot lock", subfolder);
    std::this_thread::sleep_for(std::chrono::microseconds{200});
  }
  return held;
}

}  // namespace

reading folder::get(const std::string& id) const {
  const std::string bytes = bytes_in(path_for(root_, id));
  field_reader fields{bytes, "file/1"};
  const bool same_id = fields.text() == id;
  reading seen{.etag = std::string{fields.text()}, .now = file_clock()};
  seen.found = {.owner = std::string{fields.text()},
                .since = store_time{fields.number()},
                .length = store_time{fields.number()},
                .body = std::string{fields.text()}};
  return same_id && fields.good() ? seen : reading{.now = seen.now};
}

bool folder::put(const std::string& id, const std::string& etag, const change& wanted, const std::string& new_etag,
                 deadline by) {
  const fs::path path = path_for(root_, id);
  const open_stream held = lock_subfolder(path.parent_path(), by);
  // Closing is not enough if a child was forked meanwhile, since its copy would keep the lock.
  const scope_exit unlock{[&held] { flock(fileno(held.get()), LOCK_UN); }};
  sweep(path.parent_path());
  if (get(id).etag != etag) return false;
  if (!wanted.next) return fs::remove(path);
  const document& next = *wanted.next;
  field_writer fields{"file/1"};
  fields.text(id).text(new_etag).text(next.owner).number(next.since.count()).number(next.length.count());
  const store_time kept_for = wanted.disposable ? next.length : std::chrono::years{100};
  replace_file(path, fields.text(next.body).sealed(), next.since + kept_for);
  return true;
}

void folder::sweep(const fs::path& subfolder) {
  std::atomic<deadline>& due = next_sweep_.at(std::stoul(subfolder.filename().string(), nullptr, 16));
  if (steady_now() < due.load()) return;
  due = deadline_after(std::chrono::minutes{1});
  for (const fs::directory_entry& each : fs::directory_iterator{subfolder}) {
    if (each.path().extension() == ".entry" && each.last_write_time() < fs::file_time_type::clock::now()) {
      fs::remove(each.path());
    }
  }
}

}  // namespace fencepost::detail::documents
