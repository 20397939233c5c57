#include <rapidcheck.h>

#include <fencepost/sim.hpp>
#include <real_redis.hpp>
#include <set>

#include "support.hpp"

namespace {

using words = std::vector<std::string>;
namespace sim = fencepost::sim;

// K is a key, V a value, N an integer, S a score, B a bound on scores, and T a time too long to run out.
// A choice is written a|b, and `_` is a space inside a word.
constexpr auto command_patterns =
    std::to_array<std::string_view>({"GET K",
                                     "SET K V",
                                     "SET K V NX|XX|GET|KEEPTTL|bad",
                                     "SET K V EX|PX T|0|x",
                                     "SET K V NX|XX PX T GET",
                                     "SETNX K V",
                                     "SETEX K T|0 V",
                                     "PSETEX K T|-1 V",
                                     "GETSET K V",
                                     "GETDEL K",
                                     "MGET K K",
                                     "MSET K V K V",
                                     "MSET K V K",
                                     "INCR K",
                                     "DECR K",
                                     "INCRBY K N|V",
                                     "DECRBY K N",
                                     "APPEND K V",
                                     "STRLEN K",
                                     "DEL K K",
                                     "UNLINK K",
                                     "EXISTS K K",
                                     "EXPIRE K T|0|-1",
                                     "PEXPIRE K T NX|XX|bad",
                                     "PEXPIRE K T|0|x",
                                     "EXPIREAT K 1",
                                     "PEXPIREAT K 1",
                                     "TTL K",
                                     "PTTL K",
                                     "PERSIST K",
                                     "TYPE K",
                                     "KEYS *|a|[ab]|?",
                                     "SCAN 0 COUNT 1000",
                                     "SCAN 0 MATCH [bc] COUNT 1000",
                                     "RENAME K K",
                                     "HSET K V V",
                                     "HSET K V V V",
                                     "HMSET K V V V V",
                                     "HSETNX K V V",
                                     "HGET K V",
                                     "HMGET K V V",
                                     "HGETALL K",
                                     "HKEYS K",
                                     "HVALS K",
                                     "HINCRBY K V N",
                                     "HDEL K V V",
                                     "HLEN K",
                                     "HEXISTS K V",
                                     "SADD K V V",
                                     "SREM K V",
                                     "SCARD K",
                                     "SISMEMBER K V",
                                     "SMEMBERS K",
                                     "LPUSH K V V",
                                     "RPUSH K V",
                                     "LPOP K",
                                     "LPOP K N",
                                     "RPOP K",
                                     "RPOP K N",
                                     "LLEN K",
                                     "LRANGE K N N",
                                     "LTRIM K N N",
                                     "LINDEX K N",
                                     "LREM K N V",
                                     "ZADD K S V S V",
                                     "ZADD K NX|XX|GT|LT|CH S V",
                                     "ZADD K INCR S V",
                                     "ZINCRBY K S V",
                                     "ZREM K V",
                                     "ZSCORE K V",
                                     "ZRANK K V",
                                     "ZCARD K",
                                     "ZRANGE K N N",
                                     "ZRANGE K N N WITHSCORES",
                                     "ZRANGEBYSCORE K B B",
                                     "ZRANGEBYSCORE K B B WITHSCORES LIMIT N N",
                                     "ZCOUNT K B B",
                                     "ZREMRANGEBYSCORE K B B",
                                     "ZPOPMIN K",
                                     "ZPOPMIN K N",
                                     "PING",
                                     "PING V",
                                     "ECHO V",
                                     "TIME",
                                     "INFO server",
                                     "CONFIG GET maxmemory-policy",
                                     "DBSIZE",
                                     "FLUSHDB",
                                     "FLUSHALL",
                                     "AUTH V",
                                     "SELECT 0|1|99",
                                     "CLIENT SETNAME name",
                                     "CLIENT GETNAME",
                                     "MULTI",
                                     "EXEC",
                                     "DISCARD",
                                     "WATCH K",
                                     "UNWATCH",
                                     "UNSUBSCRIBE K",
                                     "PUBLISH K V",
                                     "SCRIPT LOAD return_1",
                                     "SCRIPT EXISTS e0e1f9fabfc9d4800c877a703b823ac0578ff8db",
                                     "SCRIPT FLUSH",
                                     "EVALSHA e0e1f9fabfc9d4800c877a703b823ac0578ff8db 0",
                                     "EVAL return_{1.9,true,false,'x',{ok='y'},nil,2} 0",
                                     "EVAL return_redis.pcall('INCR',KEYS[1]) 1 K",
                                     "EVAL return_redis.call('SET',KEYS[1],2^53) 1 K",
                                     "EVAL return_ARGV N V",
                                     "NOSUCH V",
                                     "GET"});

// These end the connection or change its mode, so each comes last.
constexpr auto last_patterns = std::to_array<std::string_view>({"QUIT", "SUBSCRIBE K"});

words split(std::string_view text, char separator) {
  words parts;
  std::istringstream in{std::string{text}};
  for (std::string part; std::getline(in, part, separator);) parts.push_back(part);
  return parts;
}

words command_from(std::string_view pattern) {
  static const std::map<std::string, words> choices{{"K", {"a", "b", "c"}},
                                                    {"V", {"x", "y", "", "7", "-1", "9223372036854775807"}},
                                                    {"N", {"0", "1", "2", "-1", "-3"}},
                                                    {"S", {"0", "1", "2.5", "-3", "inf", "1800000000000001", "x"}},
                                                    {"B", {"-inf", "+inf", "1", "(1", "2.5", "x"}},
                                                    {"T", {"90000000"}}};
  words command;
  for (const std::string& token : split(pattern, ' ')) {
    std::string word = *rc::gen::elementOf(split(token, '|'));
    if (choices.contains(word)) word = *rc::gen::elementOf(choices.at(word));
    std::ranges::replace(word, '_', ' ');
    command.push_back(word);
  }
  return command;
}

/// A reply as text, without what depends on the clock or on the order of a hash table.
std::string comparable(const redisReply& reply, const std::string& verb) {
  static const std::set<std::string> unordered{"KEYS", "SCAN", "SMEMBERS", "HGETALL", "HKEYS", "HVALS"};
  if (verb == "TIME" || verb == "INFO") return std::to_string(reply.type) + "/" + std::to_string(reply.elements);
  if (reply.type == REDIS_REPLY_INTEGER) {
    const bool time_left = reply.integer > 50'000 && reply.integer < 100'000'000'000;
    return time_left ? "a time of " + std::to_string(std::to_string(reply.integer).size()) + " digits"
                     : ":" + std::to_string(reply.integer);
  }
  words elements;
  for (std::size_t index = 0; index < reply.elements; ++index)
    elements.push_back(comparable(*reply.element[index], verb));
  if (unordered.contains(verb)) std::ranges::sort(elements);
  std::string text = std::to_string(reply.type) + (reply.str == nullptr ? "" : std::string{reply.str, reply.len});
  for (const std::string& each : elements) text += "(" + each + ")";
  return text;
}

words replies_from(const char* host, int port, const std::vector<words>& commands) {
  const std::unique_ptr<redisContext, void (*)(redisContext*)> link{redisConnect(host, port), redisFree};
  words replies;
  words queued;
  for (const words& command : commands) {
    const real_redis::reply reply = real_redis::send(*link, command);
    std::string text = command[0] + " -> ";
    if (command[0] == "EXEC" && reply->type == REDIS_REPLY_ARRAY) {
      for (std::size_t index = 0; index < reply->elements; ++index)
        text += comparable(*reply->element[index], queued.at(index)) + ";";
    } else {
      text += comparable(*reply, command[0]);
    }
    if (command[0] == "MULTI" && reply->type == REDIS_REPLY_STATUS) queued.clear();
    if (reply->type == REDIS_REPLY_STATUS && std::string_view{reply->str} == "QUEUED") queued.push_back(command[0]);
    replies.push_back(text);
  }
  return replies;
}

void require_same_replies(real_redis& real, const std::vector<words>& commands) {
  words simulated;
  sim::world world;
  const sim::redis_server redis{world};
  world.add_process("client", [&] { simulated = replies_from("redis", 6379, commands); });
  world.run_for(1min);
  real.command({"FLUSHALL"});
  real.command({"SCRIPT", "FLUSH"});
  const words expected = replies_from("127.0.0.1", real.port(), commands);
  RC_ASSERT(simulated.size() == expected.size());
  for (std::size_t index = 0; index < expected.size(); ++index) RC_ASSERT(simulated[index] == expected[index]);
}

/// All that the server sends, but for the number of the connection. hiredis reads RESP3 only from version 1.0.
std::string bytes_from(const char* host, int port, std::vector<words> commands) {
  const std::unique_ptr<redisContext, void (*)(redisContext*)> link{redisConnect(host, port), redisFree};
  commands.push_back({"QUIT"});
  std::string sent;
  for (const words& command : commands) {
    sim::redis_reply whole{.type = sim::redis_reply::kind::array};
    for (const std::string& word : command) whole.elements.push_back({sim::redis_reply::kind::bulk, word});
    sent += to_resp(whole);
  }
  std::string got = write(link->fd, sent.data(), sent.size()) == std::ssize(sent) ? "" : "not sent";
  std::array<char, 4096> room{};
  for (ssize_t size = 0; (size = read(link->fd, room.data(), room.size())) > 0;)
    got.append(room.begin(), room.begin() + size);
  for (const std::string_view label : {"id\r\n:", "version\r\n$", "version\r\n$\r\n"}) {
    for (std::size_t at = 0; (at = got.find(label, at)) != std::string::npos;) {
      at += label.size();
      got.erase(at, got.find('\r', at) - at);
    }
  }
  return got;
}

std::pair<std::string, std::string> bytes_from_both(real_redis& real, const std::vector<words>& commands,
                                                    const std::string& password = {}) {
  std::string simulated;
  sim::world world;
  const sim::redis_server redis{world, "redis", {.password = password}};
  world.add_process("client", [&] { simulated = bytes_from("redis", 6379, commands); });
  world.run_for(1min);
  return {simulated, bytes_from("127.0.0.1", real.port(), commands)};
}

/// Every script that the library sends, with arguments that it really gave.
std::vector<words> production_calls() {
  using namespace fencepost;
  std::vector<words> calls;
  sim::world world;
  const sim::redis_server redis{world, "redis", {.on_command = [&](const words& command) {
                                  if (command[0] == "EVAL") calls.push_back(command);
                                }}};
  world.add_process("client", [&] {
    blocking_runtime runtime;
    // A new store sends each script whole.
    const auto fresh = [&] { return store::open(runtime.executor(), redis.url()); };
    for (const std::uint64_t who : {1U, 2U, 3U}) {
      const store where = fresh();
      const lock_request request{.key = "k", .owner = {std::to_string(who)}, .lease = 20min, .wait = who != 1};
      runtime.wait(where.locks->acquire(request, deadline::max()));
      runtime.wait(where.locks->renew(request, deadline::max()));
      runtime.wait(where.locks->inspect("k", deadline::max()));
      runtime.wait(where.locks->release(request, deadline::max()));
      runtime.wait(where.locks->throttle({"k", request.owner, 2, 20min}, deadline::max()));
      runtime.wait(where.records->read({{"r", static_cast<read_mode>(who - 1), {who}, 20h, who == 2 ? 20min : 0min}},
                                       deadline::max()));
      runtime.wait(where.records->write({"r", "value", {who + 1}, {who}, who == 2 ? forever : 20h}, deadline::max()));
      runtime.wait(where.records->erase("r", deadline::max()));
    }
  });
  world.run_for(1min);
  return calls;
}

}  // namespace

TEST_CASE("the simulated Redis answers every supported command as a real one does") {
  std::set<std::string> verbs{"hello", "quit", "subscribe"};
  for (const std::string_view pattern : command_patterns) {
    std::string verb = split(pattern, ' ')[0];
    std::ranges::transform(verb, verb.begin(), [](char letter) { return static_cast<char>(letter - 'A' + 'a'); });
    if (verb != "nosuch") verbs.insert(verb);
  }
  CHECK(words{verbs.begin(), verbs.end()} == sim::redis_server::supported_commands());

  real_redis real;
  const auto any_of = [](const auto& patterns) {
    return rc::gen::exec([&patterns] { return command_from(*rc::gen::noShrink(rc::gen::elementOf(patterns))); });
  };
  CHECK(rc::check([&] {
    auto commands = *rc::gen::scale(3, rc::gen::container<std::vector<words>>(any_of(command_patterns)));
    commands.push_back(*any_of(last_patterns));
    require_same_replies(real, commands);
  }));
}

TEST_CASE("the simulated Redis runs every production script as a real one does") {
  const std::vector<words> calls = production_calls();
  std::set<std::string> scripts;
  for (const words& call : calls) scripts.insert(call[1]);
  CHECK(scripts.size() == 8);

  real_redis real;
  CHECK(rc::check([&] {
    std::vector<words> commands;
    std::int64_t second = 1'800'000'000;
    for (const auto& [index, pause] : *rc::gen::container<std::vector<std::pair<std::size_t, int>>>(rc::gen::pair(
             rc::gen::resize(100, rc::gen::inRange<std::size_t>(0, calls.size())), rc::gen::element(0, 1, 500)))) {
      // The two servers' clocks differ, so both are told the time.
      std::string& script = commands.emplace_back(calls[index])[1];
      const std::string clock = "redis.call('TIME')";
      const std::size_t place = script.find(clock);
      if (place != std::string::npos)
        script.replace(place, clock.size(), "{'" + std::to_string(second += pause) + "', '1'}");
    }
    commands.push_back({"HGETALL", "fencepost:{k}:lock"});
    commands.push_back({"ZRANGE", "fencepost:{k}:queue", "0", "-1", "WITHSCORES"});
    commands.push_back({"GET", "fencepost:r"});
    require_same_replies(real, commands);
  }));
}

TEST_CASE("the simulated Redis answers in RESP3 as a real one does") {
  const std::set<std::string> varying{"TIME", "INFO",     "TTL",     "PTTL",  "KEYS",
                                      "SCAN", "SMEMBERS", "HGETALL", "HKEYS", "HVALS"};
  std::vector<std::string_view> patterns{"SUBSCRIBE K"};
  std::ranges::copy_if(command_patterns, std::back_inserter(patterns),
                       [&](std::string_view each) { return !varying.contains(split(each, ' ')[0]); });
  real_redis real;
  CHECK(rc::check([&] {
    const auto any = rc::gen::exec([&] { return command_from(*rc::gen::noShrink(rc::gen::elementOf(patterns))); });
    std::vector<words> commands = *rc::gen::scale(2, rc::gen::container<std::vector<words>>(any));
    // Redis 7.0 puts a message to the sender itself inside the reply to EXEC, where no client could read it.
    bool has_begun = false;
    std::erase_if(commands, [&](const words& each) {
      has_begun = each[0] == "MULTI" || (has_begun && each[0] != "EXEC" && each[0] != "DISCARD");
      return has_begun && each[0] == "PUBLISH";
    });
    commands.insert(commands.begin(), {{"HELLO", "3"}, {"FLUSHALL"}, {"SCRIPT", "FLUSH"}});
    const auto [simulated, expected] = bytes_from_both(real, commands);
    RC_ASSERT(simulated == expected);
  }));
}

TEST_CASE("the simulated Redis answers HELLO as a real one does") {
  std::vector<words> commands;
  for (const char* line :
       {"HELLO 3", "HELLO 4", "HELLO x", "HELLO 3 AUTH default", "HELLO 3 AUTH default wrong",
        "HELLO 3 AUTH default secret SETNAME me", "CLIENT GETNAME", "HELLO", "HSET h f v", "HGETALL h", "SADD s m",
        "SMEMBERS s", "INFO nothing", "HELLO 2", "HGETALL h", "GET absent"}) {
    commands.push_back(split(line, ' '));
  }
  real_redis real{{"--requirepass", "secret"}};
  const auto [simulated, expected] = bytes_from_both(real, commands, "secret");
  CHECK(simulated == expected);
}
