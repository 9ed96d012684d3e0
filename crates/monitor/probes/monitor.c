// SPDX-License-Identifier: MIT OR GPL-2.0-only
// The host monitor's probes. They only observe, and report nothing of a process that is not
// followed. Raw tracepoints are the one kind of hook that every kernel from 5.15 offers on both
// architectures. scripts/probes builds the objects that belljar embeds.

#include "kernel.h"

#include "names.h"

#include "trees.h"

#include "records.h"

// The kernel lets only programs under a GPL-compatible licence read its memory.
char licence[] SEC("license") = "Dual MIT/GPL";

#define DNS_PORT 0x3500 // 53, in network order

SEC("raw_tp/sched_process_fork") int sched_process_fork(u64 *context) {
    struct task_struct *child = (void *)context[1];
    struct member *parent = member_of((void *)context[0]);
    if (!parent || READ(child->pid) != READ(child->tgid) || is_jarred((u64)child))
        return 0;
    u64 tree = parent->tree;
    if (enrol(child, tree, parent->owner))
        send(child, tree, boot_time(), FORK, 0, 1);
    return 0;
}

SEC("raw_tp/sched_process_exit") int sched_process_exit(u64 *context) {
    struct task_struct *task = (void *)context[0];
    struct member *member = member_of(task);
    if (!member)
        return 0;
    struct signal_struct *threads = READ(task->signal);
    u64 tree = member->tree;
    u32 pid = READ(task->tgid);
    if (READ(threads->live.counter) == 0 && !map_delete(&members, &pid))
        send(task, tree, boot_time(), EXIT, 0, 1);
    return 0;
}

// The tree that this exec enters or begins, or 0.
INLINE u64 new_tree(struct task_struct *task, struct member *member, u64 filename, u32 uid) {
    // Another user's agent is that user's business, unless it is root's by way of sudo.
    if (member && ((u32)member->owner == uid || uid == 0 || member->tree & CGROUP_TREE))
        return 0;
    u64 cgroup = any_cgroups ? cgroup_tree() : 0;
    if (cgroup || (some_users && !map_lookup(&users, &uid)))
        return cgroup;
    struct mm_struct *memory = READ(task->mm);
    if (!is_listed(filename, READ(memory->arg_start), READ(memory->arg_end)))
        return 0;
    return start_of(task) << 22 | READ(task->tgid);
}

SEC("raw_tp/sched_process_exec") int sched_process_exec(u64 *context) {
    struct task_struct *task = (void *)context[0], *parent = READ(task->real_parent);
    struct linux_binprm *binary = (void *)context[2];
    u64 filename = (u64)READ(binary->filename);
    u64 ids = current_uid_gid();
    struct member *member = member_of(task);
    u64 tree = new_tree(task, member, filename, ids);
    if (tree && (u32)READ(parent->tgid) != own_pid && !is_jarred((u64)task))
        member = enrol(task, tree, ids);
    if (!member)
        return 0;
    struct mm_struct *memory = READ(task->mm);
    struct fs_struct *places = READ(task->fs);
    u64 time = boot_time();
    int is_whole = send_string(time, filename, 1) &&
                   send_path(time, DIRECTORY, (u64)&places->pwd) &&
                   send_memory(time, ARGUMENTS, READ(memory->arg_start), READ(memory->arg_end)) &&
                   send_memory(time, ENVIRONMENT, READ(memory->env_start), READ(memory->env_end));
    int is_script = (u64)READ(binary->interp) != filename;
    send(task, member->tree, time, EXEC, is_script, is_whole);
    return 0;
}

GLOBAL u64 file_at(u32 fd) {
    struct task_struct *task = current_task();
    struct files_struct *files = READ(task->files);
    struct fdtable *table = READ(files->fdt);
    struct file **open = READ(table->fd);
    return fd < READ(table->max_fds) ? (u64)READ(open[fd]) : 0;
}

INLINE u32 type_of(struct file *file) {
    struct inode *inode = READ(file->f_inode);
    return READ(inode->i_mode) & S_IFMT;
}

INLINE struct socket *socket_at(u32 fd, short type) {
    struct file *file = (void *)file_at(fd);
    struct socket *socket = READ(file->private_data);
    return type_of(file) == S_IFSOCK && READ(socket->type) == type ? socket : 0;
}

// A path as a program gave it, with the directory that it may be relative to.
GLOBAL int send_given(u64 time, int directory, u64 text) {
    struct task_struct *task = current_task();
    struct fs_struct *places = READ(task->fs);
    u64 base = directory == AT_FDCWD ? (u64)places + OFFSET(struct fs_struct, pwd)
                                     : file_at(directory) + OFFSET(struct file, f_path);
    return send_string(time, text, 0) && send_path(time, DIRECTORY, base);
}

GLOBAL int opened(u64 tree, long fd, int directory, u64 text) {
    struct file *file = (void *)file_at(fd);
    u32 mode = READ(file->f_mode) & (FMODE_READ | FMODE_WRITE);
    if (fd < 0 || !mode || type_of(file) != S_IFREG)
        return 0;
    int wanted = NAME_OPENED | NAME_OPENED_BELOW;
    if (mode & FMODE_WRITE)
        wanted |= NAME_WRITTEN | NAME_WRITTEN_BELOW;
    u64 path = (u64)&file->f_path;
    if (!(kinds_of_file(path) & wanted) && !(kinds_of_text(text, 0) & wanted))
        return 0;
    u64 time = boot_time();
    int is_whole = send_path(time, RESOLVED, path) && send_given(time, directory, text);
    send(current_task(), tree, time, OPEN, mode, is_whole);
    return 0;
}

// A rename or a link gave a file a new name.
GLOBAL int placed(u64 tree, long result, int directory, u64 text) {
    u64 time = boot_time();
    if (result == 0)
        send(current_task(), tree, time, PLACE, 0, send_given(time, directory, text));
    return 0;
}

INLINE int is_internet(u64 address) {
    u16 family = READ_USER(u16, address);
    return family == AF_INET || family == AF_INET6;
}

INLINE int is_resolver(u64 address) {
    return address && is_internet(address) && READ_USER(u16, address + 2) == DNS_PORT;
}

GLOBAL int connected(u64 tree, long result, u32 fd, u64 address, u64 size) {
    if (result == -EALREADY || result == -EISCONN || !is_internet(address) ||
        !socket_at(fd, SOCK_STREAM))
        return 0;
    u64 time = boot_time();
    send(current_task(), tree, time, CONNECT, result, send_piece(time, TEXT, address, size));
    return 0;
}

// Reports a datagram to or from a resolver, and returns whether this was one.
GLOBAL int exchanged(u64 tree, u32 fd, u64 bytes, long size, u64 peer) {
    struct socket *socket = size > 0 ? socket_at(fd, SOCK_DGRAM) : 0;
    if (!socket)
        return 0;
    struct sock *sock = READ(socket->sk);
    if (READ(sock->__sk_common.skc_dport) != DNS_PORT && !is_resolver(peer))
        return 0;
    u64 time = boot_time();
    send(current_task(), tree, time, DNS, 0, send_piece(time, TEXT, bytes, size));
    return 1;
}

// The same for a struct msghdr. Resolvers put a whole datagram in its first buffer.
GLOBAL int exchanged_message(u64 tree, u32 fd, u64 message, long size) {
    u64 buffers = READ_USER(u64, message + 16);
    long room = READ_USER(long, buffers + 8);
    return exchanged(tree, fd, READ_USER(u64, buffers), size < room ? size : room,
                     READ_USER(u64, message));
}

GLOBAL int exchanged_messages(u64 tree, u32 fd, u64 messages, long count) {
    for (int index = 0; index < 8 && index < count; index++, messages += 64) {
        if (!exchanged_message(tree, fd, messages, READ_USER(u32, messages + 56)))
            return 0;
    }
    return count > 0;
}

INLINE void reached(struct member *member, u32 target) {
    if (member->reached != target)
        send(current_task(), member->tree, boot_time(), REACH, target, 1);
    member->reached = target;
}

INLINE void returned(struct member *member, struct pt_regs *regs, long number, long result) {
    u64 tree = member->tree;
    u64 first = ARGUMENT_0(regs), second = ARGUMENT_1(regs);
    switch (number) {
    case SYS_OPEN:
    case SYS_CREAT:
        opened(tree, result, AT_FDCWD, first);
        break;
    case SYS_OPENAT:
    case SYS_OPENAT2:
        opened(tree, result, first, second);
        break;
    case SYS_RENAME:
    case SYS_LINK:
    case SYS_SYMLINK:
        placed(tree, result, AT_FDCWD, second);
        break;
    case SYS_RENAMEAT:
    case SYS_RENAMEAT2:
    case SYS_LINKAT:
        placed(tree, result, ARGUMENT_2(regs), ARGUMENT_3(regs));
        break;
    case SYS_SYMLINKAT:
        placed(tree, result, second, ARGUMENT_2(regs));
        break;
    case SYS_CONNECT:
        member->resolves |= is_resolver(second);
        connected(tree, result, first, second, (u32)ARGUMENT_2(regs));
        break;
    case SYS_READ:
    case SYS_WRITE:
        exchanged(tree, first, second, result, 0);
        break;
    case SYS_SENDTO:
    case SYS_RECVFROM:
        exchanged(tree, first, second, result, ARGUMENT_4(regs));
        break;
    case SYS_SENDMSG:
    case SYS_RECVMSG:
        exchanged_message(tree, first, second, result);
        break;
    case SYS_SENDMMSG:
        exchanged_messages(tree, first, second, result);
        break;
    case SYS_PTRACE:
        if (first == PTRACE_ATTACH || first == PTRACE_SEIZE)
            reached(member, second);
        break;
    case SYS_PROCESS_VM_READV:
    case SYS_PROCESS_VM_WRITEV:
        reached(member, first);
    }
}

// This runs after every system call on the machine, so it leaves as early as it can.
SEC("raw_tp/sys_exit") int sys_exit(u64 *context) {
    u32 pid = current_pid_tgid() >> 32;
    struct member *member = map_lookup(&members, &pid);
    if (!member)
        return 0;
    struct pt_regs *regs = (void *)context[0];
    long number = CALL_NUMBER(regs);
    switch (number) {
    case SYS_READ:
    case SYS_WRITE:
        if (!member->resolves)
            return 0;
        break;
    case SYS_OPEN:
    case SYS_CREAT:
    case SYS_OPENAT:
    case SYS_OPENAT2:
    case SYS_RENAME:
    case SYS_RENAMEAT:
    case SYS_RENAMEAT2:
    case SYS_LINK:
    case SYS_LINKAT:
    case SYS_SYMLINK:
    case SYS_SYMLINKAT:
    case SYS_CONNECT:
    case SYS_SENDTO:
    case SYS_RECVFROM:
    case SYS_SENDMSG:
    case SYS_RECVMSG:
    case SYS_SENDMMSG:
    case SYS_PTRACE:
    case SYS_PROCESS_VM_READV:
    case SYS_PROCESS_VM_WRITEV:
        break;
    default:
        return 0;
    }
    struct task_struct *task = current_task();
    if (member->started == start_of(task) && !IS_32_BIT(task))
        returned(member, regs, number, context[1]);
    return 0;
}
