#include "config/target_json.hpp"

#include <bit>

#include "config/json_reader.hpp"

namespace rowjit {
namespace {

constexpr int kTargetVersion = 2;

}  // namespace

std::string target_text(const NamedTarget& gpu) {
  const auto& [target, name] = gpu;
  const nlohmann::ordered_json document{{"version", kTargetVersion},
                                        {"name", name},
                                        {"arch", target.arch_name()},
                                        {"sm_count", target.sm_count},
                                        {"max_shared_bytes", target.max_shared_bytes},
                                        {"max_cluster_blocks", target.max_cluster_blocks},
                                        {"dependent_launch", target.dependent_launch},
                                        {"l2_bytes", target.l2_bytes}};
  return document.dump(2, ' ', false, nlohmann::json::error_handler_t::replace) + "\n";
}

NamedTarget read_target(const std::filesystem::path& path) {
  const nlohmann::json document = read_json(path);
  const JsonValue root(document, path.string());
  root.check_document("targets", kTargetVersion,
                      {"version", "name", "arch", "sm_count", "max_shared_bytes",
                       "max_cluster_blocks", "dependent_launch", "l2_bytes"});
  const auto number = [&](const std::string& key, int lowest, int highest) {
    return static_cast<int>(root.at(key).integer(lowest, highest));
  };
  Target target;
  const std::string arch = root.at("arch").string();
  target.arch = root.at("arch").blame([&] { return parse_arch(arch); });
  target.sm_count = number("sm_count", 1, 1 << 16);
  target.max_shared_bytes = number("max_shared_bytes", 48 << 10, 1 << 24);
  constexpr int kFirstWithClusters = 90;
  const bool is_recent = target.arch >= kFirstWithClusters;
  target.max_cluster_blocks = number("max_cluster_blocks", 1, is_recent ? 16 : 1);
  if (!std::has_single_bit(static_cast<unsigned>(target.max_cluster_blocks)))
    root.at("max_cluster_blocks").fail("expected a power of two");
  target.dependent_launch = root.at("dependent_launch").boolean();
  if (target.dependent_launch && !is_recent)
    root.at("dependent_launch").fail(target.arch_name() + " has none");
  // Version 1 lacks it.
  target.l2_bytes = root.find("l2_bytes") ? number("l2_bytes", 1 << 16, 1 << 30)
                                          : typical_target(target.arch, target.sm_count).l2_bytes;
  return {target, root.find("name") ? root.at("name").string() : ""};
}

}  // namespace rowjit
