#include <fcntl.h>
#include <sys/mman.h>

#include <filesystem>
#include <fstream>
#include <thread>

#include "support.hpp"

namespace {

namespace fs = std::filesystem;
using texts = std::set<std::string>;

std::string text_of(const fs::path& path) {
  std::ifstream file{path};
  return file ? std::string{std::istreambuf_iterator<char>{file}, {}} : "absent";
}

void flush_path(const fs::path& path) {
  const int fd = open(path.c_str(), O_RDONLY);
  fsync(fd);
  close(fd);
}

/// What `examined` can hold once `work` has been followed by that fault. `file` starts as "old".
texts fates_after(sim::fault_kind fault, const std::function<void(const fs::path& file)>& work,
                  const fs::path& examined = "file") {
  texts fates;
  for (std::uint64_t seed = 0; seed < 100; ++seed) {
    sim::world world{{.seed = seed}};
    const sim::node& node = world.add_process("db", [&] {
      work(sim::this_node::disk() / "file");
      std::this_thread::sleep_for(1h);
    });
    std::ofstream{node.disk() / "file"} << "old";
    world.inject({.kind = fault, .node = "db", .at = 1s});
    world.run_for(2s);
    fates.insert(text_of(node.disk() / examined));
  }
  return fates;
}

void overwrite_by_descriptor(const fs::path& file) { std::ignore = pwrite(open(file.c_str(), O_WRONLY), "new", 3, 0); }

void overwrite_by_file(const fs::path& file) {
  std::FILE* const stream = std::fopen(file.c_str(), "r+");
  std::ignore = std::fputs("new", stream);
  std::ignore = std::fclose(stream);
}

void overwrite_by_stream(const fs::path& file) { std::fstream{file} << "new"; }

char* mapping_of(const fs::path& file) {
  return static_cast<char*>(mmap(nullptr, 3, PROT_READ | PROT_WRITE, MAP_SHARED, open(file.c_str(), O_RDWR), 0));
}

void overwrite_by_mapping(const fs::path& file) { std::copy_n("new", 3, mapping_of(file)); }

void overwrite_by_mapping_made_writable(const fs::path& file) {
  void* const bytes = mmap(nullptr, 3, PROT_READ, MAP_SHARED, open(file.c_str(), O_RDWR), 0);
  mprotect(bytes, 3, PROT_READ | PROT_WRITE);
  std::copy_n("new", 3, static_cast<char*>(bytes));
}

}  // namespace

TEST_CASE("a kill keeps every write, and a power-off only those that were flushed") {
  const auto overwrite = GENERATE(&overwrite_by_descriptor, &overwrite_by_file, &overwrite_by_stream,
                                  &overwrite_by_mapping, &overwrite_by_mapping_made_writable);
  CHECK(fates_after(sim::fault_kind::kill, overwrite) == texts{"new"});
  CHECK(fates_after(sim::fault_kind::power_off, overwrite) == texts{"new", "old"});
  CHECK(fates_after(sim::fault_kind::power_off, [&](const fs::path& file) {
          overwrite(file);
          flush_path(file);
        }) == texts{"new"});
}

TEST_CASE("msync flushes a mapping, and later stores are at stake again") {
  CHECK(fates_after(sim::fault_kind::power_off, [](const fs::path& file) {
          char* const bytes = mapping_of(file);
          std::copy_n("mid", 3, bytes);
          msync(bytes, 3, MS_SYNC);
          std::copy_n("new", 3, bytes);
        }) == texts{"mid", "new"});
}

TEST_CASE("what a killed process had only in a stream's buffer is lost") {
  CHECK(fates_after(sim::fault_kind::kill, [](const fs::path& file) {
          std::ignore = std::fputs("new", std::fopen(file.c_str(), "a"));
        }) == texts{"old"});
}

TEST_CASE("a power-off can cut an append short, or tear it between sectors") {
  const std::string added(2000, 'n');
  const texts fates = fates_after(sim::fault_kind::power_off,
                                  [&](const fs::path& file) { std::ofstream{file, std::ios::app} << added; });
  CHECK(std::ranges::all_of(fates, [](const std::string& each) { return each.starts_with("old"); }));
  CHECK((fates.contains("old") && fates.contains("old" + added)));
  CHECK(std::ranges::any_of(fates, [](const std::string& each) { return each.size() > 3 && each.size() < 2003; }));
  CHECK(std::ranges::any_of(
      fates, [](const std::string& each) { return each.ends_with('n') && each.find('\0') != std::string::npos; }));
}

TEST_CASE("a rename is safe only with its file flushed before and its folder after") {
  const auto fates = [](bool flushes_file, bool flushes_folder) {
    return fates_after(sim::fault_kind::power_off, [=](const fs::path& file) {
      const fs::path next = file.parent_path() / "next";
      std::ofstream{next} << "new";
      if (flushes_file) flush_path(next);
      fs::rename(next, file);
      if (flushes_folder) flush_path(file.parent_path());
    });
  };
  CHECK(fates(true, true) == texts{"new"});
  CHECK(fates(true, false) == texts{"new", "old"});
  CHECK(fates(false, true).contains(""));
  CHECK_FALSE(fates(false, true).contains("old"));
}

TEST_CASE("a removal or a new name is at stake until its folder is flushed") {
  CHECK(fates_after(sim::fault_kind::power_off, [](const fs::path& file) { fs::remove(file); }) ==
        texts{"absent", "old"});
  CHECK(fates_after(sim::fault_kind::power_off, [](const fs::path& file) {
          fs::remove(file);
          flush_path(file.parent_path());
          std::ofstream{file} << "new";
          flush_path(file);
        }) == texts{"absent", "new"});
}

TEST_CASE("a flush does not cover what another thread writes after it has begun") {
  CHECK(fates_after(sim::fault_kind::power_off, [](const fs::path& file) {
          const int fd = open(file.c_str(), O_WRONLY);
          std::ignore = pwrite(fd, "mid", 3, 0);
          const std::jthread other{[&] {
            std::this_thread::sleep_for(50us);
            overwrite_by_descriptor(file);
          }};
          fsync(fd);
        }) == texts{"mid", "new"});
}

TEST_CASE("renaming a folder does not flush the names in it") {
  const auto fates = [](bool flushes_inside) {
    return fates_after(
        sim::fault_kind::power_off,
        [=](const fs::path& file) {
          const fs::path next = file.parent_path() / "next";
          fs::create_directory(next);
          fs::copy_file(file, next / "file");
          flush_path(next / "file");
          if (flushes_inside) flush_path(next);
          fs::rename(next, file.parent_path() / "snapshot");
          flush_path(file.parent_path());
        },
        "snapshot/file");
  };
  CHECK(fates(true) == texts{"old"});
  CHECK(fates(false) == texts{"absent", "old"});
}

TEST_CASE("a new folder is not taken for a removed one that had its number") {
  const auto replace_folder = [](const fs::path& file) {
    const fs::path first = file.parent_path() / "first";
    fs::create_directory(first);
    fs::copy_file(file, first / "file");
    sync();
    fs::remove_all(first);
    fs::create_directory(file.parent_path() / "second");
    flush_path(file.parent_path() / "second");
  };
  CHECK(fates_after(sim::fault_kind::power_off, replace_folder, "first/file") == texts{"absent", "old"});
}

TEST_CASE("what is written to a file before it has a name is at stake too") {
  const texts fates = fates_after(sim::fault_kind::power_off, [](const fs::path& file) {
    const int fd = open(file.parent_path().c_str(), O_TMPFILE | O_WRONLY, S_IRWXU);
    std::ignore = write(fd, "new", 3);
    fs::remove(file);
    linkat(AT_FDCWD, ("/proc/self/fd/" + std::to_string(fd)).c_str(), AT_FDCWD, file.c_str(), AT_SYMLINK_FOLLOW);
    flush_path(file.parent_path());
  });
  CHECK((fates.contains("new") && fates.contains("") && !fates.contains("old")));
}

TEST_CASE("threads can share a FILE whose writes are flushed") {
  CHECK(fates_after(sim::fault_kind::power_off, [](const fs::path& file) {
          std::FILE* const log = fdopen(open(file.c_str(), O_WRONLY | O_DSYNC), "a");
          const auto add = [log] { std::ignore = std::fputs("+", log) + std::fflush(log); };
          const std::array threads{std::jthread{add}, std::jthread{add}};
        }) == texts{"old++"});
}

TEST_CASE("flushing every stream flushes only the node's own") {
  sim::world world;
  const auto write_to_buffer = [] {
    std::ignore = std::fputs("new", std::fopen((sim::this_node::disk() / "file").c_str(), "w"));
  };
  const sim::node& other = world.add_process("other", write_to_buffer);
  world.run_for(1s);
  const sim::node& own = world.add_process("own", [&] {
    write_to_buffer();
    std::ignore = std::fflush(nullptr);
  });
  world.run_for(1s);
  CHECK(text_of(own.disk() / "file") == "new");
  CHECK(text_of(other.disk() / "file").empty());
}

TEST_CASE("a disk can be full, failing or slow") {
  std::vector<std::string> seen;
  sim::world world;
  world.add_process("db", [&] {
    const int fd = open((sim::this_node::disk() / "file").c_str(), O_RDWR | O_CREAT, S_IRWXU);
    const auto note = [&](long result) { seen.emplace_back(result < 0 ? strerrorname_np(errno) : "ok"); };
    char byte = 0;
    for (int second = 0; second < 3; ++second) {
      note(write(fd, "x", 1));
      note(pread(fd, &byte, 1, 0));
      std::this_thread::sleep_for(1s);
    }
    note(fsync(fd));
    seen.push_back(std::to_string(world.now() / 1s));
  });
  world.inject({.kind = sim::fault_kind::full_disk, .node = "db", .at = 500ms, .length = 1s});
  world.inject({.kind = sim::fault_kind::failing_disk, .node = "db", .at = 1500ms, .length = 1s});
  world.inject({.kind = sim::fault_kind::slow_disk, .node = "db", .at = 2500ms, .amount = 4s});
  world.run_for(1min);
  CHECK(seen == std::vector<std::string>{"ok", "ok", "ENOSPC", "ok", "EIO", "EIO", "ok", "7"});
}

TEST_CASE("the destructors of a killed coroutine do not reach its disk, which goes with the world") {
  fs::path disk;
  {
    sim::world world;
    sim::node& node = world.add_node("db", []() -> awaitable<void> {
      std::ofstream file{sim::this_node::disk() / "file"};
      file << "written" << std::flush << " and buffered";
      const std::shared_ptr<void> tidy{nullptr, [](void* /*nothing*/) { fs::remove(sim::this_node::disk() / "file"); }};
      co_await sleep_for(1h);
    });
    world.run_for(1s);
    node.kill();
    disk = node.disk();
    CHECK(text_of(disk / "file") == "written");
  }
  CHECK_FALSE(fs::exists(disk));
}
