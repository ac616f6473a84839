#include "cluster.h"

namespace {

using Services = Cluster;

TEST_F(Services, GetEndpointsAndOutliveABadVersion) {
  auto options = Named("cpp-web");
  options.restart = "always";
  options.ports = {{"http", 0}};
  options.workdir = Scratch();
  options.ready = "exec:cat up";
  const auto job = Keep(client.Submit({"sleep", "600"}, options));
  std::vector<std::size_t> sizes;
  job.WatchEndpoints([&](const std::vector<YR::Endpoint>& endpoints) {
    sizes.push_back(endpoints.size());
    Save(options.workdir + "/up", "");
    return endpoints.empty();
  });
  EXPECT_EQ(sizes, std::vector<std::size_t>({0, 1}));
  EXPECT_EQ(job.WaitReady(60s).ready, 1);
  const auto instance = job.Instances().at(0);
  EXPECT_TRUE(instance.ready);

  options.ready = "exec:false";
  client.Submit({"false"}, options);
  try {
    job.WaitReady(60s);
    ADD_FAILURE() << "the bad version was taken for ready";
  } catch (const YR::NotReadyError& error) {
    EXPECT_EQ(error.FailedInstance(), job.Instances().at(1).id);
    EXPECT_TRUE(Contains(error.Status().rollout.state, "_BACK"));
  }
  const auto endpoint = job.Endpoints().at(0);
  EXPECT_EQ(endpoint.address, instance.address);
  EXPECT_EQ(endpoint.ports, instance.ports);
}

TEST_F(Services, ARollbackReturnsToTheVersionBefore) {
  auto options = Named("cpp-held");
  options.restart = "always";
  const auto job = Keep(client.Hold(options));
  options.labels = {"new"};
  EXPECT_EQ(client.Hold(options).Status().version, 2);
  EXPECT_EQ(job.Rollback().version, 1);
  EXPECT_EQ(job.WaitReady(60s).version, 1);
}

}  // namespace
