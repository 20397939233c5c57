#include "servers/redis/interpreter.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <openssl/sha.h>

#include <array>
#include <cmath>
#include <lua.hpp>

#include "kernel/invariant.hpp"
#include "kernel/kernel.hpp"

namespace fencepost::sim::detail::redis {
namespace {

constexpr int max_reply_depth = 200;
constexpr int max_instructions = 200'000'000;

struct running_script {
  instance* server;
  client caller;
  bool wrote = false;
  random rng{0};
};

constinit thread_local running_script* current_script = nullptr;

// Locks the globals, and returns the table behind them and the handler that adds a line number to an error.
constexpr std::string_view prelude = R"lua(
local getinfo, type, tostring, error, setmetatable = debug.getinfo, type, tostring, error, setmetatable
local function locked(behind, missing)
  return setmetatable({}, {
    __index = setmetatable(behind, {__index = missing}),
    __newindex = function() error('Attempt to modify a readonly table', 2) end,
    __metatable = false})
end
redis.LOG_DEBUG, redis.LOG_VERBOSE, redis.LOG_NOTICE, redis.LOG_WARNING = 0, 1, 2, 3
function redis.log() end
function redis.replicate_commands() return true end
function redis.status_reply(text) return {ok = text} end
function redis.error_reply(text)
  text = text:gsub('^%-', '')
  return {err = text:find(' ', 1, true) and text or 'ERR ' .. text}
end
local draw = redis.draw
redis.draw = nil
function math.randomseed() end
function math.random(low, high)
  if not low then return draw() end
  if not high then low, high = 1, low end
  return low + math.floor(draw() * (high - low + 1))
end
local visible = {}
for name in ('assert error getmetatable ipairs next pairs pcall rawequal rawget select setmetatable tonumber ' ..
             'tostring type unpack xpcall'):gmatch('%a+') do
  visible[name] = _G[name]
end
for name in ('redis string table math'):gmatch('%a+') do visible[name] = locked(_G[name]) end
local globals = locked(visible, function(_, name)
  error("Script attempted to access nonexistent global variable '" .. tostring(name) .. "'", 2)
end)
local function on_error(raised)
  local text = type(raised) == 'table' and tostring(raised.err) or 'ERR ' .. tostring(raised)
  for level = 2, 10 do
    local frame = getinfo(level, 'Sl')
    if frame and frame.source == '@user_script' then return {text, frame.currentline} end
  end
  return {text, 0}
end
return globals, visible, on_error
)lua";

// The prelude's results stay at the bottom of the stack.
constexpr int globals_slot = 1;
constexpr int visible_slot = 2;
constexpr int on_error_slot = 3;

std::string sha1_hex(std::string_view text) {
  const inside nowhere{nullptr};  // OpenSSL sets itself up on first use, which must leave no trace in a run.
  std::array<unsigned char, SHA_DIGEST_LENGTH> digest{};
  SHA1(reinterpret_cast<const unsigned char*>(text.data()), text.size(), digest.data());
  return fmt::format("{:02x}", fmt::join(digest, ""));
}

std::string text_at(lua_State* lua, int index) {
  std::size_t size = 0;
  const char* bytes = lua_tolstring(lua, index, &size);
  return {bytes, size};
}

void push_text(lua_State* lua, std::string_view text) { lua_pushlstring(lua, text.data(), text.size()); }

void push_reply(lua_State* lua, const reply& value) {
  switch (value.type) {
    case reply::kind::nil:
    case reply::kind::nil_array: return lua_pushboolean(lua, 0);
    case reply::kind::integer: return lua_pushnumber(lua, static_cast<lua_Number>(value.integer));
    case reply::kind::bulk: return push_text(lua, value.text);
    case reply::kind::status:
    case reply::kind::error:
      lua_createtable(lua, 0, 1);
      push_text(lua, value.text);
      return lua_setfield(lua, -2, value.type == reply::kind::status ? "ok" : "err");
    case reply::kind::array:
      lua_createtable(lua, static_cast<int>(value.elements.size()), 0);
      for (int index = 0; const reply& element : value.elements) {
        push_reply(lua, element);
        lua_rawseti(lua, -2, ++index);
      }
      return;
    default: return invariant(false, "a script is answered in RESP2");
  }
}

std::optional<std::string> text_field(lua_State* lua, const char* name) {
  lua_pushstring(lua, name);
  lua_rawget(lua, -2);
  auto text = lua_type(lua, -1) == LUA_TSTRING ? std::optional{text_at(lua, -1)} : std::nullopt;
  lua_pop(lua, 1);
  return text;
}

bool fits_integer(lua_Number number) { return std::abs(number) < 9e18; }

reply top_as_reply(lua_State* lua, int depth = 0) {
  switch (lua_type(lua, -1)) {
    case LUA_TSTRING: return bulk(text_at(lua, -1));
    case LUA_TBOOLEAN: return lua_toboolean(lua, -1) != 0 ? integer(1) : reply{};
    case LUA_TNUMBER: return fits_integer(lua_tonumber(lua, -1)) ? integer(lua_tonumber(lua, -1)) : integer(INT64_MIN);
    case LUA_TTABLE: break;
    default: return {};
  }
  if (depth > max_reply_depth || lua_checkstack(lua, 2) == 0) return error("ERR reached lua stack limit");
  if (auto text = text_field(lua, "err")) return error(std::move(*text));
  if (auto text = text_field(lua, "ok")) return status(std::move(*text));
  reply made = array();
  for (int index = 1; lua_rawgeti(lua, -1, index), !lua_isnil(lua, -1); ++index) {
    made.elements.push_back(top_as_reply(lua, depth + 1));
    lua_pop(lua, 1);
  }
  lua_pop(lua, 1);
  return made;
}

std::string number_as_argument(lua_Number number) {
  const bool whole = std::abs(number) < 1e17 && number == std::trunc(number) && number != 0;
  return whole ? fmt::format_int{static_cast<std::int64_t>(number)}.str() : fmt::format("{:.17g}", number);
}

reply call_with_stack(lua_State* lua) {
  std::vector<std::string> words;
  words.reserve(static_cast<std::size_t>(lua_gettop(lua)));
  for (int index = 1; index <= lua_gettop(lua); ++index) {
    if (lua_isstring(lua, index) == 0) return error("ERR Lua redis lib command arguments must be strings or integers");
    const bool number = lua_type(lua, index) == LUA_TNUMBER;
    words.push_back(number ? number_as_argument(lua_tonumber(lua, index)) : text_at(lua, index));
  }
  if (words.empty()) return error("ERR Please specify at least one argument for this redis lib call");
  return execute_in_script(*current_script->server, current_script->caller, words, current_script->wrote);
}

template <bool Raises>
int redis_call(lua_State* lua) {
  bool failed = false;
  {
    const reply answer = call_with_stack(lua);
    failed = answer.type == reply::kind::error;
    push_reply(lua, answer);
  }
  return Raises && failed ? lua_error(lua) : 1;  // lua_error jumps past destructors, so none may be pending.
}

int redis_sha1hex(lua_State* lua) {
  luaL_checkstring(lua, 1);
  push_text(lua, sha1_hex(text_at(lua, 1)));
  return 1;
}

int redis_draw(lua_State* lua) {
  lua_pushnumber(lua, std::ldexp(static_cast<lua_Number>(current_script->rng.next() >> 11U), -53));
  return 1;
}

void stop_endless_script(lua_State* lua, lua_Debug* /*where*/) {
  if (current_machine != nullptr) {
    current_machine->world.fail(failure_kind::livelock, *current_machine, "a Lua script never ends");
  }
  luaL_error(lua, "Script killed: it never ends");
}

void set_visible(lua_State* lua, const char* name, arguments words) {
  lua_createtable(lua, static_cast<int>(words.size()), 0);
  for (int index = 0; const std::string& word : words) {
    push_text(lua, word);
    lua_rawseti(lua, -2, ++index);
  }
  lua_setfield(lua, visible_slot, name);
}

}  // namespace

interpreter& interpreter::of_this_thread() {
  thread_local interpreter shared;
  return shared;
}

interpreter::interpreter() : lua_{luaL_newstate(), lua_close} {
  lua_State* lua = lua_.get();
  luaL_openlibs(lua);
  constexpr auto functions = std::to_array<luaL_Reg>({{"call", redis_call<true>},
                                                      {"pcall", redis_call<false>},
                                                      {"sha1hex", redis_sha1hex},
                                                      {"draw", redis_draw},
                                                      {nullptr, nullptr}});
  luaL_register(lua, "redis", functions.data());
  lua_settop(lua, 0);
  if (luaL_loadbuffer(lua, prelude.data(), prelude.size(), "=prelude") != 0 || lua_pcall(lua, 0, 3, 0) != 0) {
    throw std::runtime_error{"cannot set up Lua: " + text_at(lua, -1)};
  }
}

const std::string& interpreter::compile(const std::string& source) {
  if (const auto known = digests_.find(source); known != digests_.end()) return known->second;
  lua_State* lua = lua_.get();
  if (luaL_loadbuffer(lua, source.data(), source.size(), "@user_script") != 0) {
    const std::string cause = text_at(lua, -1);
    lua_pop(lua, 1);
    throw command_error{"ERR Error compiling script (new function): " + cause};
  }
  lua_pushvalue(lua, globals_slot);
  lua_setfenv(lua, -2);
  const std::string& digest = digests_.emplace(source, sha1_hex(source)).first->second;
  lua_setfield(lua, LUA_REGISTRYINDEX, digest.c_str());
  return digest;
}

reply interpreter::run(const std::string& digest, instance& server, const client& caller, arguments keys,
                       arguments values) {
  lua_State* lua = lua_.get();
  running_script script{.server = &server, .caller = {.database = caller.database}};
  script.rng = random{mix(0, server.wall_clock)};
  current_script = &script;
  set_visible(lua, "KEYS", keys);
  set_visible(lua, "ARGV", values);
  lua_sethook(lua, stop_endless_script, LUA_MASKCOUNT, max_instructions);
  lua_getfield(lua, LUA_REGISTRYINDEX, digest.c_str());
  const bool failed = lua_pcall(lua, 0, 1, on_error_slot) != 0;
  reply answer = top_as_reply(lua);
  lua_settop(lua, on_error_slot);
  current_script = nullptr;
  if (!failed) return answer;
  if (answer.elements.size() != 2) return error("ERR " + answer.text);  // Lua ran out of memory or stack.
  return error(
      fmt::format("{} script: {}, on @user_script:{}.", answer.elements[0].text, digest, answer.elements[1].integer));
}

}  // namespace fencepost::sim::detail::redis
