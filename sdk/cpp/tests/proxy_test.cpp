// sdk/proxies.json keeps every SDK reading the proxy variables as the CLI does.
#include "proxy.h"

#include <cstdlib>
#include <fstream>
#include <nlohmann/json.hpp>

#include "cluster.h"

namespace {

class Proxies : public Cluster {
 protected:
  using Variables = std::map<std::string, std::string>;

  void SetUp() override {
    Cluster::SetUp();
    for (const char* name : kNames) {
      if (const char* value = std::getenv(name)) before_[name] = value;
    }
  }

  void TearDown() override {
    Use(before_);
    Cluster::TearDown();
  }

  static void Use(const Variables& variables) {
    for (const char* name : kNames) unsetenv(name);
    for (const auto& [name, value] : variables) setenv(name.c_str(), value.c_str(), 1);
  }

  static std::string Via(const std::string& server) {
    try {
      const auto found = berth::detail::FindProxy(berth::detail::ParseAddresses(server, "the test").at(0));
      return found ? found->name : "direct";
    } catch (const YR::InvalidError& error) {
      EXPECT_FALSE(Contains(error.what(), "secret"));
      return "refused";
    }
  }

  const std::string behind = "berth.invalid";
  const std::string proxy = Env("BERTH_TEST_PROXY");
  const std::string token = Env("BERTH_TEST_TLS_TOKEN");

 private:
  static constexpr std::array kNames{"HTTPS_PROXY", "https_proxy", "NO_PROXY", "no_proxy",
                                     "HTTP_PROXY",  "http_proxy",  "ALL_PROXY"};
  Variables before_;
};

TEST_F(Proxies, AreChosenAsTheCliChoosesThem) {
  const auto cases = nlohmann::json::parse(std::ifstream(BERTH_PROXIES));
  ASSERT_FALSE(cases.empty());
  for (const auto& one : cases) {
    Use(one["env"].get<Variables>());
    EXPECT_EQ(Via(one["server"].get<std::string>()), one["via"].get<std::string>()) << one.dump();
  }
}

TEST_F(Proxies, CarryCallsAndLogsToAServerThatProvesItself) {
  Use({{"HTTPS_PROXY", proxy}});
  EXPECT_EQ(YR::Client({behind, token}).Submit({"printenv", "BERTH_NODE"}).Output(), "t1\n");
  EXPECT_ERROR(UntrustedError, YR::Client({behind, Env("BERTH_TOKEN")}).Nodes(), "the token was not sent");
}

TEST_F(Proxies, AreNamedWhenTheyFail) {
  Use({{"HTTPS_PROXY", "http://ann:wrong" + proxy.substr(proxy.find('@'))}});
  EXPECT_ERROR(UnreachableError, YR::Client({behind, token}).Nodes(), "407");
  Use({{"HTTPS_PROXY", Env("BERTH_TEST_DEAD_ADDR")}});
  EXPECT_ERROR(UnreachableError, YR::Client({behind, token}).Nodes(), "HTTPS_PROXY");
  EXPECT_EQ(Ids(YR::Client({Env("BERTH_TEST_TLS_ADDR"), token}).Nodes()), Texts{"t1"});
}

}  // namespace
