#include <boost/property_tree/detail/xml_parser_utils.hpp>

#include "formats/json.hpp"
#include "formats/report.hpp"
#include "scenario/built_in.hpp"
#include "scenario/text.hpp"

namespace fencepost::properties::internal {
namespace {

/// XML has no way at all to write most control characters, U+FFFE, U+FFFF, or bytes that are not UTF-8.
std::string xml_text(const std::string& bytes) {
  std::string text = json::parse(print_json(bytes)).get<std::string>();
  std::ranges::replace_if(text, [](unsigned char byte) { return byte < ' ' && byte != '\n'; }, '?');
  for (const std::string_view forbidden : {"\xef\xbf\xbe", "\xef\xbf\xbf"}) {
    for (std::size_t place = 0; (place = text.find(forbidden, place)) != std::string::npos;) text[place + 2] = '\xbd';
  }
  return boost::property_tree::xml_parser::encode_char_entities(text);
}

}  // namespace

std::string report_to_junit(const campaign_report& report, const suite& known) {
  std::vector<std::string> cases;
  const auto add = [&](const std::string& group, const std::string& name, std::string_view inside) {
    cases.push_back(
        fmt::format(R"(  <testcase classname="{}" name="{}">{}</testcase>)", xml_text(group), xml_text(name), inside));
  };
  for (const std::string& name : report.workloads) {
    for (const std::string& property : properties_of(known.workload_named(name))) {
      const std::size_t before = cases.size();
      for (const failure& each : report.failures) {
        if (each.workload != name || each.property != property) continue;
        add(name, cases.size() == before ? property : fmt::format("{}, seed {}", property, each.seed),
            fmt::format(R"(<failure message="seed {}">{}{}</failure>)", each.seed, xml_text(each.explanation),
                        xml_text(each.file)));
      }
      if (cases.size() == before) add(name, property, "");
    }
  }
  if (!report.no_verdict.empty()) add("campaign", "verdict", "<error>" + xml_text(report.no_verdict) + "</error>");
  return fmt::format(R"(<?xml version="1.0" encoding="UTF-8"?>
<testsuite name="fencepost" tests="{}" failures="{}" errors="{}" time="{:.3f}">
{}
</testsuite>
)",
                     cases.size(), report.failures.size(), report.no_verdict.empty() ? 0 : 1,
                     std::chrono::duration<double>{report.cpu}.count(), fmt::join(cases, "\n"));
}

}  // namespace fencepost::properties::internal
