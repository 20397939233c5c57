#include "stores/url.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <boost/algorithm/string.hpp>
#include <boost/url/parse.hpp>

#include "common/require.hpp"

namespace fencepost::detail {
namespace {

constexpr const char* malformed_url = "is malformed; percent-encode any special character in a password";

}  // namespace

store_url::store_url(std::string_view url, const std::vector<std::string_view>& known) {
  const auto parsed = boost::urls::parse_uri(url);
  require(parsed.has_value() && !parsed->has_fragment(), "the store URL", malformed_url);
  require(!parsed->has_port() || parsed->port_number() != 0, "the port in the store URL", "must be from 1 to 65535");
  scheme = boost::to_lower_copy(std::string{parsed->scheme()}, std::locale::classic());
  user = parsed->user();
  password = parsed->password();
  has_password = parsed->has_password();
  host = parsed->host_address();
  port = parsed->port();
  for (const std::string& segment : parsed->segments()) {
    if (!segment.empty()) path.push_back(segment);
  }
  for (const auto& each : parsed->encoded_params()) {
    const std::string name = each.key.decode();
    require(std::ranges::count(known, name) != 0, fmt::format("a {}:// URL", scheme),
            known.empty() ? "takes no query" : fmt::format("takes only these parameters: {}", fmt::join(known, ", ")));
    parameters.emplace(name, each.value.decode());
  }
}

std::string store_url::parameter(const std::string& name) const {
  require(parameters.count(name) < 2, "the store URL", "repeats the parameter " + name);
  const auto found = parameters.find(name);
  return found == parameters.end() ? std::string{} : found->second;
}

tls_maker store_url::tls(bool wanted) const {
  const tls_options chosen{parameter("ca"), parameter("cert"), parameter("key"), parameter("server_name")};
  require(wanted || (chosen.ca + chosen.cert + chosen.key + chosen.server_name).empty(), "the store URL",
          "has a parameter for TLS, and does not use TLS");
  return wanted ? make_tls(chosen) : nullptr;
}

void require_clear_login(std::string_view url) {
  url.remove_prefix(url.find("://") + 3);
  std::string_view hosts = url.substr(0, url.find_first_of("/?#"));
  const auto signs = std::ranges::count(url, '@');
  require(signs <= 1 && signs == std::ranges::count(hosts, '@') && url.find('\0') == std::string_view::npos,
          "the store URL", malformed_url);
  hosts.remove_prefix(hosts.find('@') + 1);
  std::vector<std::string> each;
  for (const std::string& host : boost::split(each, hosts, boost::is_any_of(","))) {
    require(boost::urls::parse_authority(host).has_value(), "the store URL", malformed_url);
  }
}

}  // namespace fencepost::detail
