//===- CoresTest.cpp - Affinity masks, and quotas in mock cgroup files ----===//

#include "vitattn/Runtime/Cores.h"

#include "vitattn/Runtime/ThreadPool.h"

#include "gtest/gtest.h"

#include <filesystem>
#include <fstream>
#include <sched.h>
#include <thread>

using namespace mlir::vitattn::runtime;

namespace {
class Quota : public testing::Test {
protected:
  void SetUp() override { ASSERT_TRUE(mkdtemp(folder.data())); }
  void TearDown() override { std::filesystem::remove_all(folder); }

  void write(const std::string &name, const std::string &text) {
    std::filesystem::path path = folder + "/" + name;
    std::filesystem::create_directories(path.parent_path());
    std::ofstream(path) << text << '\n';
  }
  void writeV1(const std::string &group, const std::string &quota) {
    write(group + "/cpu.cfs_quota_us", quota);
    write(group + "/cpu.cfs_period_us", "50000");
  }
  /// Shows the cgroup `root` of a hierarchy at `point`.
  void mount(const std::string &root, const std::string &point,
             const std::string &type) {
    mounts += "37 36 0:33 " + root + " " + folder + "/" + point +
              " rw,relatime shared:9 - " + type + "\n";
  }
  int find(const std::string &cgroups) {
    write("cgroup", cgroups);
    write("mountinfo", mounts);
    return findCPUQuota((folder + "/cgroup").c_str(),
                        (folder + "/mountinfo").c_str());
  }

  std::string folder = testing::TempDir() + "cgroups-XXXXXX";
  std::string mounts = "22 1 8:1 / / rw - ext4 /dev/sda1 rw\n";
};
} // namespace

TEST_F(Quota, IsRoundedUp) {
  mount("/", "v2", "cgroup2 cgroup2 rw");
  for (auto [text, cores] : {std::pair("max 100000", kMaxThreads),
                             {"1000 100000", 1},
                             {"200000 100000", 2},
                             {"250000 100000", 3},
                             {"17592186044415 1000", kMaxThreads}}) {
    write("v2/cpu.max", text);
    EXPECT_EQ(find("0::/"), cores) << text;
  }
}

TEST_F(Quota, IsTheLeastOfTheAncestors) {
  mount("/", "v2", "cgroup2 cgroup2 rw");
  write("cpu.max", "100000 100000"); // Outside the mount.
  write("v2/pods/cpu.max", "400000 100000");
  write("v2/pods/a:b/cpu.max", "600000 100000");
  write("v2/pods/a:b/job/cpu.max", "max 100000");
  write("v2/pods/other/cpu.max", "200000 100000");
  EXPECT_EQ(find("0::/pods/a:b/job"), 4);
  EXPECT_EQ(find("0::/pods/other"), 2);
  // A process that has left its namespace's cgroup.
  EXPECT_EQ(find("0::/../elsewhere"), kMaxThreads);
}

TEST_F(Quota, ComesFromTheCPUControllerInVersion1) {
  mount("/", "set", "cgroup cgroup rw,cpuset");
  mount("/", "cpu,cpuacct", "cgroup cgroup rw,cpuacct,cpu");
  mount("/", "unified", "cgroup2 cgroup2 rw");
  writeV1("set/job", "50000");
  writeV1("cpu,cpuacct", "-1");
  writeV1("cpu,cpuacct/pinned", "50000");
  writeV1("cpu,cpuacct/job", "150000");
  EXPECT_EQ(find("3:cpuset:/pinned\n2:cpu,cpuacct:/job\n0::/job"), 3);
  EXPECT_EQ(find("2:cpu,cpuacct:/"), kMaxThreads);
}

TEST_F(Quota, IsFoundInAContainersPartOfTheHierarchy) {
  mount("/docker/abc", "cpu", "cgroup cgroup rw,cpu");
  writeV1("cpu", "250000");
  writeV1("cpu/job", "100000");
  EXPECT_EQ(find("1:cpu:/docker/abc"), 5);
  EXPECT_EQ(find("1:cpu:/docker/abc/job"), 2);
  EXPECT_EQ(find("1:cpu:/"), 5);
}

TEST_F(Quota, IsNoneIfTheFilesMakeNoSense) {
  EXPECT_EQ(findCPUQuota("", ""), kMaxThreads);
  mounts += "\n-\n1 2 3\n";
  mount("/", "v2", "cgroup2");
  write("v2/cpu.max", "100000 0");
  for (std::string cgroups : {"", ":", "0::", "0::/", "1:cpu:/"})
    EXPECT_EQ(find(cgroups), kMaxThreads) << cgroups;
  EXPECT_EQ(find("0::/" + std::string(10'000, 'x')), kMaxThreads);
}

TEST(Cores, FollowTheAffinityMask) {
  std::jthread pinned([] {
    cpu_set_t mask{};
    CPU_SET(sched_getcpu(), &mask);
    ASSERT_EQ(sched_setaffinity(0, sizeof(mask), &mask), 0);
    ThreadPool pool;
    ASSERT_EQ(pool.start(0), Success);
    EXPECT_EQ(pool.getSize(), 1);
  });
}
