// SPDX-License-Identifier: MIT OR GPL-2.0-only
// The little of the kernel that the probes use. The loader finds each field's real offset in the
// running kernel's BTF, so only names and sizes matter here.

typedef unsigned char u8;
typedef unsigned short u16;
typedef unsigned int u32;
typedef unsigned long long u64;

#define SEC(name) __attribute__((section(name), used))
#define INLINE static inline __attribute__((always_inline))
// The verifier checks a global function once, however many calls and loops lead to it.
#define GLOBAL __attribute__((noinline))

static void *(*const map_lookup)(void *map, const void *key) = (void *)1;
static long (*const map_update)(void *map, const void *key, const void *value, u64) = (void *)2;
static long (*const map_delete)(void *map, const void *key) = (void *)3;
static u64 (*const current_pid_tgid)(void) = (void *)14;
static u64 (*const current_uid_gid)(void) = (void *)15;
static long (*const current_comm)(void *to, u32 size) = (void *)16;
static struct task_struct *(*const current_task)(void) = (void *)35;
static long (*const read_user)(void *to, u32 size, u64 from) = (void *)112;
static long (*const read_kernel)(void *to, u32 size, const void *from) = (void *)113;
static long (*const read_user_string)(void *to, u32 size, u64 from) = (void *)114;
static long (*const read_kernel_string)(void *to, u32 size, u64 from) = (void *)115;
static u64 (*const current_ancestor_cgroup)(int level) = (void *)123;
static u64 (*const boot_time)(void) = (void *)125;
static void *(*const ring_reserve)(void *ring, u64 size, u64 flags) = (void *)131;
static void (*const ring_submit)(void *record, u64 flags) = (void *)132;

// A read that fails gives zero.
#define READ(place)                                                                                \
    ({                                                                                             \
        typeof(place) value_;                                                                      \
        read_kernel(&value_, sizeof value_, &(place));                                             \
        value_;                                                                                    \
    })
#define READ_USER(kind, address)                                                                   \
    ({                                                                                             \
        kind value_;                                                                               \
        read_user(&value_, sizeof value_, address);                                                \
        value_;                                                                                    \
    })
#define OFFSET(kind, field) __builtin_preserve_field_info(((kind *)0)->field, 0)

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct qstr {
    const unsigned char *name;
};
struct dentry {
    struct dentry *d_parent;
    struct qstr d_name;
};
struct vfsmount {
    struct dentry *mnt_root;
};
struct mount {
    struct mount *mnt_parent;
    struct dentry *mnt_mountpoint;
    struct vfsmount mnt;
};
struct path {
    struct vfsmount *mnt;
    struct dentry *dentry;
};
struct inode {
    u16 i_mode;
};
struct file {
    struct path f_path;
    struct inode *f_inode;
    u32 f_mode;
    void *private_data;
};
struct fdtable {
    u32 max_fds;
    struct file **fd;
};
struct files_struct {
    struct fdtable *fdt;
};
struct fs_struct {
    struct path pwd;
};
struct mm_struct {
    u64 arg_start, arg_end, env_start, env_end;
    struct file *exe_file;
};
struct pid_namespace {
    struct task_struct *child_reaper;
};
struct upid {
    int nr;
    struct pid_namespace *ns;
};
struct pid {
    u32 level;
    struct upid numbers[1];
};
typedef struct {
    int counter;
} atomic_t;
struct signal_struct {
    atomic_t live;
};
struct thread_info {
    u64 flags;
    u32 status;
};
struct task_struct {
    struct thread_info thread_info;
    int pid, tgid;
    u64 start_boottime;
    struct task_struct *real_parent, *group_leader;
    struct pid *thread_pid;
    struct mm_struct *mm;
    struct fs_struct *fs;
    struct files_struct *files;
    struct signal_struct *signal;
};
struct linux_binprm {
    const char *filename, *interp;
};
struct sock_common {
    u16 skc_dport;
};
struct sock {
    struct sock_common __sk_common;
};
struct socket {
    short type;
    struct sock *sk;
};

#ifdef X86_64
struct pt_regs {
    u64 orig_ax, di, si, dx, r10, r8;
};
#else
struct pt_regs {
    u64 regs[31], orig_x0;
    int syscallno;
};
#endif

#pragma clang attribute pop

// A system call's number and arguments, as they stand when it returns.
#ifdef X86_64
#define CALL_NUMBER(regs) ((long)READ((regs)->orig_ax))
#define ARGUMENT_0(regs) READ((regs)->di)
#define ARGUMENT_1(regs) READ((regs)->si)
#define ARGUMENT_2(regs) READ((regs)->dx)
#define ARGUMENT_3(regs) READ((regs)->r10)
#define ARGUMENT_4(regs) READ((regs)->r8)
#define IS_32_BIT(task) (READ((task)->thread_info.status) & 2)
#define NUMBER(x86_64, arm64) (x86_64)
#else
#define CALL_NUMBER(saved) ((long)READ((saved)->syscallno))
#define ARGUMENT_0(saved) READ((saved)->orig_x0)
#define ARGUMENT_1(saved) READ((saved)->regs[1])
#define ARGUMENT_2(saved) READ((saved)->regs[2])
#define ARGUMENT_3(saved) READ((saved)->regs[3])
#define ARGUMENT_4(saved) READ((saved)->regs[4])
#define IS_32_BIT(task) (READ((task)->thread_info.flags) & 1 << 22)
#define NUMBER(x86_64, arm64) (arm64)
#endif

enum {
    SYS_READ = NUMBER(0, 63),
    SYS_WRITE = NUMBER(1, 64),
    SYS_CONNECT = NUMBER(42, 203),
    SYS_SENDTO = NUMBER(44, 206),
    SYS_RECVFROM = NUMBER(45, 207),
    SYS_SENDMSG = NUMBER(46, 211),
    SYS_RECVMSG = NUMBER(47, 212),
    SYS_PTRACE = NUMBER(101, 117),
    SYS_OPENAT = NUMBER(257, 56),
    SYS_RENAMEAT = NUMBER(264, 38),
    SYS_LINKAT = NUMBER(265, 37),
    SYS_SYMLINKAT = NUMBER(266, 36),
    SYS_SENDMMSG = NUMBER(307, 269),
    SYS_PROCESS_VM_READV = NUMBER(310, 270),
    SYS_PROCESS_VM_WRITEV = NUMBER(311, 271),
    SYS_RENAMEAT2 = NUMBER(316, 276),
    SYS_OPENAT2 = 437,
    // arm64 has none of these.
    SYS_OPEN = NUMBER(2, -2),
    SYS_RENAME = NUMBER(82, -3),
    SYS_CREAT = NUMBER(85, -4),
    SYS_LINK = NUMBER(86, -5),
    SYS_SYMLINK = NUMBER(88, -6),
};

enum {
    AF_INET = 2,
    AF_INET6 = 10,
    AT_FDCWD = -100,
    EALREADY = 114,
    EISCONN = 106,
    FMODE_READ = 1,
    FMODE_WRITE = 2,
    PTRACE_ATTACH = 16,
    PTRACE_SEIZE = 0x4206,
    SOCK_DGRAM = 2,
    SOCK_STREAM = 1,
    S_IFMT = 0170000,
    S_IFREG = 0100000,
    S_IFSOCK = 0140000,
    UPID_SIZE = 16,
};

enum { MAP_HASH = 1, MAP_RING = 27 };

#define HASH_MAP(name, key_kind, value_kind, entries)                                              \
    struct {                                                                                       \
        int (*type)[MAP_HASH];                                                                     \
        int (*max_entries)[entries];                                                               \
        key_kind *key;                                                                             \
        value_kind *value;                                                                         \
    } name SEC(".maps")
