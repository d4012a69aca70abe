// SPDX-License-Identifier: BSD-2-Clause
/* The names of units, containers and pods: from paths, and from files as the runtimes leave them. */
#include "base/pattern.h"
#include "unit.h"

#include <ftw.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "kernel/containers.h"

#define SHORT	   "0123456789ab"
#define ID	   SHORT "cdef0123456789abcdef0123456789abcdef0123456789abcdef"
#define UID	   "11111111-2222-3333-4444-555555555555"
#define POD_SLICE  "kubepods-burstable-pod11111111_2222_3333_4444_555555555555.slice"
#define IN_POD	   "/kubepods/burstable/pod" UID "/" ID
#define CONTAINERD "/run/containerd/io.containerd.runtime.v2.task"
#define PODMAN	   "containers/storage/overlay-containers/containers.json"
#define LIST	   "[3, {\"id\":\"1\",\"names\":[\"other\"]}, {\"id\":\"" ID "\",\"names\":[\"web\"]}]"

/* clang-format off */
static const struct {
	const char *path, *names; /* the unit, the container and the pod */
	const char *files[4];	  /* paths and their contents */
} cases[] = {
	{ "/", "- - -", {} },
	{ "/system.slice", "- - -", {} },
	{ "/system.slice/db.service/workers", "db.service - -", {} },
	{ "/system.slice/_cpu.service", "cpu.service - -", {} },
	{ "/user.slice/user-1000.slice/user@1000.service/app.slice/sync.service", "sync.service - -", {} },
	{ "/system.slice/run-docker-" ID ".mount", "run-docker-" ID ".mount - -", {} },
	{ "/lxc.payload.web/system.slice/db.service", "db.service web -", {} },
	{ "/docker/" ID, "- " SHORT " -", {} },
	{ "/docker/" ID "0", "- - -", {} },
	{ "/machine.slice/libpod-conmon-" ID ".scope", "libpod-conmon-" ID ".scope - -", {} },
	{ "/kubepods.slice/kubepods-burstable.slice/" POD_SLICE, "- - 11111111", {} },
	{ "/system.slice/containerd.service/" POD_SLICE ":cri-containerd:" ID, "containerd.service " SHORT " 11111111", {} },
	{ "/pod" UID, "- - -", {} },
	{ "/kubepods/pod0123456789abcdef0123456789abcdef", "- - 01234567", {} },
	{ "/kubepods/pod0123456789abcdef0123456789abcde", "- - -", {} },
	{ "/kubepods/pod" UID "5", "- - -", {} },
	{ "/lxc.payload.outer" IN_POD, "- outer -", {} },
	{ "/system.slice/" ID ".service", ID ".service - -", {} },
	{ "/system.slice/ssh.socket", "ssh.socket - -", {} },
	{ "/system.slice/dev-sda2.swap", "dev-sda2.swap - -", {} },

	{ "/docker/" ID, "- web -", { "/var/lib/docker/containers/" ID "/config.v2.json", "{\"Name\":\"/web\"}" } },
	{ "/docker/" ID, "- web -", { "/etc/docker/daemon.json", "{\"data-root\":\"/data\"}",
				      "/data/containers/" ID "/config.v2.json", "{\"Name\":\"/web\"}" } },
	{ "/docker/" ID, "- " SHORT " -", { "/var/lib/docker/containers/" ID "/config.v2.json", "{\"Name\":\"/we" } },
	{ "/docker/" ID, "- " SHORT " -", { "/var/lib/docker/containers/" ID "/config.v2.json", "{\"Name\":7}" } },
	{ "/docker/" ID, "- " SHORT " -", { "/var/lib/docker/containers/" ID "/config.v2.json" /* a FIFO */ } },
	{ "/libpod_parent/libpod-" ID, "- web -", { "/var/lib/" PODMAN, LIST } },
	{ "/libpod_parent/libpod-" ID, "- " SHORT " -", { "/home/user/.local/share/" PODMAN, LIST } },
	{ "/default/web", "- web -", { CONTAINERD "/default/web/config.json", "{}" } },
	{ "/default/*", "- - -", { CONTAINERD "/default/web/config.json", "{}" } },
	{ "/default/" ID, "- web -", { CONTAINERD "/default/" ID "/config.json", "{\"annotations\":{\"nerdctl/name\":\"web\"}}" } },
	{ IN_POD, "- " SHORT " shop/cart-5d9", { "/var/log/pods/shop_cart-5d9_" UID "/0", "" } },
	{ IN_POD, "- side-car shop/cart-5d9", { "/var/log/containers/cart-5d9_shop_side-car-" ID ".log", "" } },
	{ IN_POD, "- app shop/cart", { CONTAINERD "/k8s.io/" ID "/config.json",
		"{\"annotations\":{\"io.kubernetes.cri.container-name\":\"app\",\"io.kubernetes.cri.sandbox-name\":\"cart\","
		"\"io.kubernetes.cri.sandbox-namespace\":\"shop\"}}" } },
	{ IN_POD, "- app shop/cart", { "/run/containers/storage/overlay-containers/" ID "/userdata/config.json",
		"{\"annotations\":{\"io.kubernetes.container.name\":\"app\",\"io.kubernetes.pod.name\":\"cart\","
		"\"io.kubernetes.pod.namespace\":\"shop\"}}" } },
};
/* clang-format on */

/* Without @text, it is a FIFO. */
static void create(const char *root, const char *name, const char *text)
{
	char path[PATH_MAX];
	FILE *file;

	snprintf(path, sizeof(path), "%s%s", root, name);
	for (char *slash = path; (slash = strchr(slash + 1, '/')); *slash = '/') {
		*slash = '\0';
		mkdir(path, 0700);
	}
	if (!text) {
		assert_int_equal(mkfifo(path, 0600), 0);
		return;
	}
	file = must(fopen(path, "we"));
	fputs(text, file);
	fclose(file);
}

static int remove_file(const char *path, const struct stat *status, int type, struct FTW *place)
{
	return remove(path);
}

static void assert_names(const char *path, const char *const files[4], const char *wanted)
{
	struct profile *profile = profile_new(0);
	struct cgroup found = { .path = path };
	char root[] = "/tmp/lockstat-XXXXXX";
	const struct cgroup *cgroup;
	char names[PATH_MAX];

	assert_non_null(mkdtemp(root));
	for (int i = 0; i < 4 && files[i]; i += 2)
		create(root, files[i], files[i + 1]);
	containers_name(&found, root, &profile->arena);
	nftw(root, remove_file, 16, FTW_DEPTH | FTW_PHYS);
	cgroup = profile_cgroup(profile, &found);
	snprintf(names, sizeof(names), "%s %s %s", cgroup->unit ?: "-", cgroup->container ?: "-",
		 cgroup->pod ?: "-");
	assert_string_equal(names, wanted);
	profile_free(profile);
}

TEST(each_cgroup_has_its_names)
{
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		assert_names(cases[i].path, cases[i].files, cases[i].names);
}

TEST(a_home_names_only_its_owners_containers)
{
	const char *const files[4] = { "/home/user/.local/share/" PODMAN, LIST };
	char path[PATH_MAX];

	for (unsigned int other = 0; other < 2; other++) {
		snprintf(path, sizeof(path), "/user.slice/user-%u.slice/" ID, geteuid() + other);
		assert_names(path, files, other ? "- " SHORT " -" : "- web -");
	}
}

TEST(a_name_may_be_typed_in_its_usual_short_form)
{
	const struct cgroup cgroup = {
		.path = IN_POD, .unit = "db.service", .container = "app", .pod = "shop/cart"
	};

	for (const char *const *name =
		     ANY_OF("db", "db.service", "app", "cart", "shop/cart", SHORT, (ID));
	     *name; name++)
		assert_true(cgroup_has_name(&cgroup, *name));
	for (const char *const *name = ANY_OF("d", "ap", "shop", "0123", "db.scope"); *name; name++)
		assert_false(cgroup_has_name(&cgroup, *name));
}

RUN_TESTS(T(each_cgroup_has_its_names), T(a_home_names_only_its_owners_containers),
	  T(a_name_may_be_typed_in_its_usual_short_form))
