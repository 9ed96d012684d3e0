// SPDX-License-Identifier: MIT OR GPL-2.0-only
// Which processes are followed. src/running.rs adds those that were running already.

struct member {
    // The first process's start and pid, or CGROUP_TREE with a cgroup's id.
    u64 tree;
    // In clock ticks, as /proc has it. It tells this process from a later one with its pid.
    u64 started;
    // The gid and uid of the first process.
    u64 owner;
    // The last process whose memory it reached into, since a tracer does so for every word.
    u32 reached;
    // Only once it has turned to a resolver are its reads and writes looked at.
    u32 resolves;
};

#define CGROUP_TREE (1ull << 63)
#define NANOSECONDS_PER_TICK 10000000
#define MAX_CGROUP_DEPTH 16
#define MAX_NAMESPACE_DEPTH 6

HASH_MAP(members, u32, struct member, 32768);
HASH_MAP(cgroups, u64, u8, 256);
HASH_MAP(users, u32, u8, 256);

const volatile u32 own_pid;
// Whether programs are followed by name only for `users`.
const volatile u32 some_users;
const volatile u32 any_cgroups;

// How many of each tree's events found no room.
HASH_MAP(lost, u64, u64, 1024);

INLINE void count_loss(u64 tree) {
    u64 none = 0;
    map_update(&lost, &tree, &none, 1);
    u64 *count = map_lookup(&lost, &tree);
    if (count)
        __sync_fetch_and_add(count, 1);
}

INLINE struct upid *number_at(struct pid *pid, u64 level) {
    return (void *)pid + OFFSET(struct pid, numbers) + level * UPID_SIZE;
}

INLINE u64 start_of(struct task_struct *task) {
    struct task_struct *leader = READ(task->group_leader);
    return READ(leader->start_boottime) / NANOSECONDS_PER_TICK;
}

INLINE struct member *member_of(struct task_struct *task) {
    u32 pid = READ(task->tgid);
    struct member *member = map_lookup(&members, &pid);
    return member && member->started == start_of(task) ? member : 0;
}

INLINE struct member *enrol(struct task_struct *task, u64 tree, u64 owner) {
    u32 pid = READ(task->tgid);
    struct member member = {tree, start_of(task), owner, 0, 0};
    if (map_update(&members, &pid, &member, 0))
        count_loss(tree);
    return map_lookup(&members, &pid);
}

// A jar has a record of its own. Its first process is a copy of belljar.
GLOBAL int is_jarred(u64 address) {
    struct pid *pid = READ(((struct task_struct *)address)->thread_pid);
    u32 deepest = READ(pid->level);
    for (u32 level = 1; level <= MAX_NAMESPACE_DEPTH && level <= deepest; level++) {
        struct upid *number = number_at(pid, level);
        struct pid_namespace *namespace = READ(number->ns);
        struct task_struct *first = READ(namespace->child_reaper);
        struct mm_struct *memory = READ(first->mm);
        struct file *program = READ(memory->exe_file);
        struct dentry *dentry = READ(program->f_path.dentry);
        u64 name = 0;
        read_kernel(&name, 7, READ(dentry->d_name.name));
        if (name == 0x72616a6c6c6562) // "belljar"
            return 1;
    }
    return 0;
}

GLOBAL u64 cgroup_tree(void) {
    for (int level = 0; level < MAX_CGROUP_DEPTH; level++) {
        u64 id = current_ancestor_cgroup(level);
        if (map_lookup(&cgroups, &id))
            return CGROUP_TREE | id;
    }
    return 0;
}

// A runtime's first argument that is not an option, or 0.
GLOBAL u64 script_among(u64 argument, u64 end) {
    for (int skipped = 0; skipped < 8; skipped++) {
        u8 word[256];
        long size = read_user_string(word, sizeof word, argument);
        argument += size;
        if (size <= 0 || argument >= end)
            break;
        if (READ_USER(u8, argument) != '-')
            return argument;
    }
    return 0;
}

// Whether the exec that has just happened is of a listed program, or of a runtime on its script.
// Inlined, since older kernels give a chain of calls 512 bytes of stack in all.
INLINE int is_listed(u64 filename, u64 arguments, u64 end) {
    int kinds = kinds_of_text(filename, 1);
    if (kinds & NAME_RUNTIME)
        kinds |= kinds_of_text(script_among(arguments, end), 0);
    return kinds & (NAME_PROGRAM | NAME_PACKAGE);
}
