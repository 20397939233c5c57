// What a server of the replicated register keeps on its disk. It knows nothing of the simulator.
#pragma once

#include <fcntl.h>
#include <unistd.h>

#include <compare>
#include <cstdint>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <utility>

/// The register as one leader left it after one write. Zero is the value before any.
struct version {
  std::int64_t term = 0;
  std::int64_t writes = 0;
  std::int64_t value = 0;
  friend auto operator<=>(const version&, const version&) = default;
};

struct durable_state {
  std::int64_t promised = 0;  ///< No leader of an earlier term is obeyed.
  version accepted{};
};

/// Each record is the whole state, so the last one that is intact wins.
class register_log {
 public:
  register_log(std::filesystem::path folder, bool flushes_before_rename)
      : folder_{std::move(folder)}, flushes_before_rename_{flushes_before_rename} {
    std::ifstream file{folder_ / "log", std::ios::binary};
    for (record next; file.read(reinterpret_cast<char*>(&next), sizeof next) && next.sum == sum_of(next.state);) {
      state_ = next.state;
    }
    require(!file.bad() && (file.is_open() || errno == ENOENT));
    compact();  // That also drops a torn record.
  }

  [[nodiscard]] const durable_state& state() const { return state_; }

  void append(const durable_state& next) {
    state_ = next;
    if (records_ == 3) return compact();
    write_record();
    is_dirty_ = true;
  }

  void flush() {
    if (std::exchange(is_dirty_, false)) require(fsync(file_) == 0);
  }

 private:
  struct record {
    durable_state state;
    std::int64_t sum = 0;
  };

  static std::int64_t sum_of(const durable_state& state) {
    return 1 + state.promised + (state.accepted.term << 16) + (state.accepted.writes << 32) +
           (state.accepted.value << 48);
  }

  /// After a failed write or flush, nobody can say what the disk holds.
  static void require(bool worked) {
    if (!worked) std::_Exit(1);
  }

  void write_record() {
    const record made{state_, sum_of(state_)};
    require(write(file_, &made, sizeof made) == sizeof made);
    ++records_;
  }

  void compact() {
    if (file_ >= 0) close(file_);
    file_ = open((folder_ / "next").c_str(), O_WRONLY | O_CREAT | O_TRUNC, S_IRUSR | S_IWUSR);
    records_ = 0;
    is_dirty_ = false;
    write_record();
    if (flushes_before_rename_) require(fsync(file_) == 0);
    require(rename((folder_ / "next").c_str(), (folder_ / "log").c_str()) == 0);
    const int names = open(folder_.c_str(), O_RDONLY);
    require(fsync(names) == 0);
    close(names);
  }

  std::filesystem::path folder_;
  bool flushes_before_rename_;
  durable_state state_;
  int file_ = -1;
  int records_ = 0;
  bool is_dirty_ = false;
};
