#include "kernel/epoll.hpp"

#include <algorithm>

#include "kernel/kernel.hpp"

namespace fencepost::sim::detail {

epoll_instance::~epoll_instance() {
  owner.descriptors.for_each([this](descriptor& other) {
    for (watch* each = &other.watches_; each != nullptr; each = each->next.get()) {
      if (each->watcher == this) forget(*each);
    }
  });
}

std::uint32_t epoll_instance::wanted_conditions(const watch& entry) {
  return entry.target->readiness() & entry.interest.events;
}

std::uint32_t epoll_instance::readiness() const {
  const auto ready = [](const watch* each) { return wanted_conditions(*each) != 0; };
  return std::ranges::any_of(candidates_, ready) ? std::uint32_t{EPOLLIN} : 0;
}

bool epoll_instance::is_watched_by(const descriptor& other) const {
  for (const watch* each = &watches_; each != nullptr; each = each->next.get()) {
    if (each->watcher != nullptr && (each->watcher == &other || each->watcher->is_watched_by(other))) return true;
  }
  return false;
}

syscall_result epoll_instance::control(int operation, int fd, descriptor& target, const epoll_event* interest) {
  watch* entry = &target.watches_;
  while (entry != nullptr && (entry->watcher != this || entry->fd != fd)) entry = entry->next.get();
  if (operation == EPOLL_CTL_ADD) {
    if (entry != nullptr) return -EEXIST;
    if (is_watched_by(target)) return -ELOOP;
    for (entry = &target.watches_; entry->watcher != nullptr; entry = entry->next.get()) {
      if (!entry->next) entry->next = std::make_unique<watch>();
    }
    std::tie(entry->watcher, entry->target, entry->fd) = std::tuple{this, &target, fd};
  } else if (operation != EPOLL_CTL_MOD && operation != EPOLL_CTL_DEL) {
    return -EINVAL;
  } else if (entry == nullptr) {
    return -ENOENT;
  } else if (operation == EPOLL_CTL_DEL) {
    forget(*entry);
    return 0;
  }
  entry->interest = {interest->events | EPOLLERR | EPOLLHUP, interest->data};
  if (wanted_conditions(*entry) != 0) {
    list(*entry);
    owner.descriptors_changed();
  }
  return 0;
}

// A level-triggered entry that has been reported goes to the back, so that a small `out` starves none.
syscall_result epoll_instance::collect(std::span<epoll_event> out) {
  std::size_t count = 0;
  auto kept = candidates_.begin();
  auto next = candidates_.begin();
  for (; next != candidates_.end() && count < out.size(); ++next) {
    watch& each = **next;
    const std::uint32_t conditions = wanted_conditions(each);
    each.listed = conditions != 0 && (each.interest.events & (EPOLLET | EPOLLONESHOT)) == 0;
    if (each.listed) *kept++ = &each;
    if (conditions == 0) continue;
    out[count++] = {conditions, each.interest.data};
    if ((each.interest.events & EPOLLONESHOT) != 0) each.interest.events = 0;
  }
  const auto unseen = candidates_.erase(kept, next);
  std::rotate(candidates_.begin(), unseen, candidates_.end());
  return static_cast<syscall_result>(count);
}

void epoll_instance::list(watch& entry) {
  if (std::exchange(entry.listed, true)) return;
  candidates_.push_back(&entry);
  if (watches_.watcher != nullptr || watches_.next) notify(EPOLLIN);
}

void epoll_instance::forget(watch& entry) {
  if (std::exchange(entry.listed, false)) std::erase(candidates_, &entry);
  entry.watcher = nullptr;
}

}  // namespace fencepost::sim::detail
