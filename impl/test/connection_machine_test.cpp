#include "stores/redis/connection_machine.hpp"

#include <test_framework.hpp>

namespace {

using namespace std::chrono_literals;
namespace redis = fencepost::detail::redis;
using fencepost::store_fault;
using link_action = redis::connection_machine::action;
using link_is = redis::connection_machine::state;

/// A machine with a command timeout of 2 s, driven line by line.
struct driven_link {
  explicit driven_link(const std::string& url, bool windowed = false)
      : machine{redis::parse_address(url), 2s, windowed} {}

  std::shared_ptr<redis::request> submit(std::string bytes, link_action expected = link_action::none) {
    auto made = std::make_shared<redis::request>();
    std::tie(made->bytes, made->since, made->by) = std::tuple{std::move(bytes), now, now + 1s};
    REQUIRE(machine.submit(made) == expected);
    return made;
  }

  std::string sent() {
    std::string all;
    machine.take_unsent(now, [&](std::string_view bytes) { all += bytes; });
    return all;
  }

  link_action hear(std::string_view bytes) {
    const redis::reply_reader reader{redisReaderCreate()};
    redisReaderFeed(reader.get(), bytes.data(), bytes.size());
    void* parsed = nullptr;
    redisReaderGetReply(reader.get(), &parsed);
    REQUIRE(parsed != nullptr);
    return machine.hear(redis::reply{static_cast<redisReply*>(parsed)});
  }

  redis::connection_machine machine;
  fencepost::deadline now{1h};
};

std::optional<store_fault> fault_of(const redis::request& asked) {
  if (!asked.answer || asked.answer->has_value()) return std::nullopt;
  return asked.answer->error().fault;
}

std::int64_t number_of(const redis::request& asked) {
  return asked.answer && asked.answer->has_value() ? (**asked.answer)->integer : -1;
}

}  // namespace

TEST_CASE("a connection opens on demand, and sends nothing until its greeting is answered") {
  driven_link link{"redis://:word@cache/3"};
  CHECK(link.machine.is(link_is::closed));
  const auto asked = link.submit("a", link_action::connect);
  CHECK(link.sent().empty());
  CHECK_THAT(link.machine.connected(), has_text("AUTH") && has_text("SELECT"));
  CHECK(link.hear("+OK\r\n") == link_action::none);
  CHECK(link.sent().empty());
  SECTION("it is") {
    CHECK(link.hear("+OK\r\n") == link_action::none);
    CHECK(link.sent() == "a");
  }
  SECTION("it is refused") {
    CHECK(link.hear("-ERR DB index is out of range\r\n") == link_action::close);
    CHECK(fault_of(*asked) == store_fault::refused);
    link.submit("b", link_action::connect);
  }
}

TEST_CASE("a connection gives each reply to its own request, whoever has left") {
  driven_link link{"redis://cache"};
  const auto first = link.submit("a", link_action::connect);
  const auto second = link.submit("b");
  CHECK(link.machine.connected().empty());
  REQUIRE(link.sent() == "ab");
  const auto unsent = link.submit("c");

  SECTION("callers that leave") {
    link.machine.abandon(first);
    link.machine.abandon(unsent);
    CHECK(fault_of(*first) == store_fault::unknown);
    CHECK(fault_of(*unsent) == store_fault::not_applied);
    CHECK(link.sent().empty());
    CHECK((link.hear(":1\r\n") == link_action::none && link.hear(":2\r\n") == link_action::none));
    CHECK(number_of(*second) == 2);
    CHECK(link.hear(":3\r\n") == link_action::close);
  }
  SECTION("a socket that breaks") {
    link.hear(":1\r\n");
    CHECK(link.machine.fail("reset") == link_action::close);
    CHECK(number_of(*first) == 1);
    CHECK(fault_of(*second) == store_fault::unknown);
    CHECK(fault_of(*unsent) == store_fault::not_applied);
  }
  SECTION("a server that wants a password has run nothing") {
    CHECK(link.hear("-NOAUTH Authentication required.\r\n") == link_action::close);
    CHECK(fault_of(*second) == store_fault::refused);
  }
  SECTION("a request whose deadline has passed") {
    link.now += 1s;
    CHECK(link.sent().empty());
  }
}

TEST_CASE("a connection's silence counts from its oldest debt") {
  driven_link link{"redis://cache"};
  const fencepost::deadline opened = link.now;
  CHECK_FALSE(link.machine.silence_limit(opened));
  link.now += 100ms;
  link.submit("a", link_action::connect);
  CHECK(link.machine.silence_limit(opened) == opened + 2s);
  link.now += 100ms;
  link.submit("b");
  std::ignore = link.machine.connected();
  link.sent();
  CHECK(link.machine.silence_limit(opened) == opened + 2100ms);
  link.hear(":1\r\n");
  CHECK(link.machine.silence_limit(opened) == opened + 2200ms);
  link.hear(":2\r\n");
  CHECK_FALSE(link.machine.silence_limit(opened));
}

TEST_CASE("a connection asks each Sentinel in turn, and then goes to the primary") {
  driven_link link{"redis://one?primary=main&sentinel=two"};
  const auto asked = link.submit("a", link_action::connect);
  CHECK(link.machine.fail("refused") == link_action::connect);
  CHECK(link.machine.target().host == "two");
  CHECK_THAT(link.machine.connected(), has_text("get-master-addr-by-name"));
  SECTION("which one names") {
    CHECK(link.hear("*2\r\n$4\r\nmain\r\n$4\r\n6379\r\n") == link_action::connect);
    CHECK(link.machine.target_name() == "Redis at main:6379");
    CHECK_THAT(link.machine.connected(), has_text("ROLE"));
    CHECK(link.hear("*1\r\n$6\r\nmaster\r\n") == link_action::none);
    CHECK(link.sent() == "a");
  }
  SECTION("unless all have failed") {
    CHECK(link.machine.fail("reset") == link_action::close);
    CHECK(fault_of(*asked) == store_fault::not_applied);
  }
}

TEST_CASE("a window holds back a burst until its replies have shown themselves to be small") {
  const std::size_t value_size = GENERATE(10U, 1'500'000U);
  driven_link link{"redis://cache", true};
  std::vector<std::shared_ptr<redis::request>> burst{link.submit("x", link_action::connect)};
  REQUIRE(link.machine.connected().empty());
  while (burst.size() < 200) burst.push_back(link.submit("x"));
  CHECK(link.sent().size() == 16);
  CHECK_FALSE(link.machine.has_unsent());

  link.machine.abandon(burst[199]);
  CHECK_FALSE(burst[199]->answer.value().error().congested);

  const std::string value = "$" + std::to_string(value_size) + "\r\n" + std::string(value_size, 'v') + "\r\n";
  for (int each = 0; each < 16; ++each) REQUIRE(link.hear(value) == link_action::none);
  CHECK(link.sent().size() == (value_size == 10 ? 64 : 2));
  link.machine.abandon(burst[198]);
  CHECK(fault_of(*burst[198]) == store_fault::not_applied);
  CHECK(burst[198]->answer.value().error().congested);
}
