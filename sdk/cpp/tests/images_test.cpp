// Images come from the test cluster's registry, which needs a login.
#include <cstdlib>

#include "cluster.h"
#include "docker.h"

namespace {

class Images : public Cluster {
 protected:
  void TearDown() override {
    setenv("DOCKER_CONFIG", before_.c_str(), 1);
    Cluster::TearDown();
  }

  /// Leaves the login ann:swordfish under a key.
  void LogIn(const std::string& key) {
    const std::string dir = Scratch();
    Save(dir + "/config.json", R"({"auths": {")" + key + R"(": {"auth": "YW5uOnN3b3JkZmlzaA=="}}})");
    setenv("DOCKER_CONFIG", dir.c_str(), 1);
  }

 private:
  std::string before_ = Env("DOCKER_CONFIG");
};

TEST_F(Images, APrivateOneTakesDockersLoginOrAGivenOne) {
  YR::InvokeOptions options;
  options.image = Env("BERTH_TEST_IMAGE");
  EXPECT_ERROR(DeniedError, client.Submit({}, options), "docker login");
  LogIn(options.image.substr(0, options.image.find('/')));
  const YR::Job job = Keep(client.Submit({}, options));
  EXPECT_EQ(job.Status().imageDigest, Env("BERTH_TEST_IMAGE_DIGEST"));
  EXPECT_EQ(job.Instances().at(0).imageDigest, Env("BERTH_TEST_IMAGE_DIGEST"));
  options.registryLogin = YR::RegistryLogin{"ann", "guess"};
  EXPECT_ERROR(DeniedError, client.Submit({}, options), "refused the login");
}

TEST_F(Images, OnlyItsOwnRegistryIsLookedUp) {
  LogIn("https://index.docker.io/v1/");
  for (const char* image : {"app:1", "team/app", "docker.io/team/app"}) {
    EXPECT_EQ(YR::detail::DockerLogin(image).password, "swordfish") << image;
  }
  EXPECT_EQ(YR::detail::DockerLogin("r.invalid/app").password, "");
}

}  // namespace
