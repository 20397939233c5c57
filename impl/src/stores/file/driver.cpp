#include "common/offload.hpp"
#include "common/require.hpp"
#include "stores/document/records.hpp"
#include "stores/drivers.hpp"
#include "stores/file/folder.hpp"
#include "stores/url.hpp"

namespace fencepost::detail {
namespace documents {
namespace {

class file_driver final : public driver {
 public:
  explicit file_driver(std::filesystem::path root) : folder_{std::make_shared<folder>(std::move(root))} {}

  awaitable<store_result<std::vector<reading>>> get(std::span<const std::string> ids, deadline by) override {
    return run<std::vector<reading>>(by, [wanted = std::vector(ids.begin(), ids.end())](const folder& files) {
      std::vector<reading> found;
      found.reserve(wanted.size());
      for (const std::string& id : wanted) found.push_back(files.get(id));
      return found;
    });
  }

  awaitable<store_result<bool>> put(const std::string& id, const std::string& etag, const change& wanted,
                                    deadline by) override {
    return run<bool>(by, [=, fresh = new_etag()](folder& files) { return files.put(id, etag, wanted, fresh, by); });
  }

  /// A file is read whole.
  [[nodiscard]] std::size_t largest_body() const override { return std::size_t{2} << 30U; }

 private:
  template <class T>
  awaitable<store_result<T>> run(deadline by, std::function<T(folder&)> work) {
    return threads_.run<T>(
        [files = folder_, work = std::move(work)]() -> store_result<T> {
          try {
            return work(*files);
          } catch (const std::system_error& error) {
            const bool lasting = error.code() == std::errc::permission_denied ||
                                 error.code() == std::errc::not_a_directory ||
                                 error.code() == std::errc::read_only_file_system;
            return store_error{lasting ? store_fault::refused : store_fault::not_applied, error.what()};
          }
        },
        by);
  }

  std::shared_ptr<folder> folder_;
  offload threads_{"the file cache", 4};
};

}  // namespace
}  // namespace documents

void open_file(store& opened, std::string_view url, const store_options& /*options*/) {
  const store_url parsed{url, {}};
  require((parsed.host.empty() || parsed.host == "localhost") && !parsed.path.empty(), "a file:// URL",
          "needs an absolute path, as in file:///var/cache/shop");
  std::filesystem::path root = "/";
  for (const std::string& segment : parsed.path) root /= segment;
  opened.cache = std::make_shared<documents::records>(std::make_shared<documents::file_driver>(std::move(root)));
}

}  // namespace fencepost::detail
