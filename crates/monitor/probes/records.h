// SPDX-License-Identifier: MIT OR GPL-2.0-only
// What goes to user space, where src/records.rs reads it: an event's pieces, then the event.

enum kind {
    FORK = 1,
    EXEC,
    EXIT,
    OPEN,
    PLACE,
    CONNECT,
    DNS,
    REACH,
    // Pieces. A path is its names from last to first, each ending in a zero.
    DIRECTORY = 16,
    RESOLVED,
    TEXT,
    ARGUMENTS,
    ENVIRONMENT,
};

#define PIECE_SIZE 2048
#define MAX_PIECES 32

struct piece {
    u32 kind, thread;
    // The same for an event and its pieces.
    u64 time;
    u64 length;
    // With room for a name that starts at the last byte.
    u8 bytes[PIECE_SIZE + 256];
};

struct event {
    u32 kind, thread;
    u64 time, tree, owner;
    // `inner` is the pid as the process itself knows it.
    u32 pid, parent, inner;
    int value;
    char name[16];
};

struct {
    int (*type)[MAP_RING];
    int (*max_entries)[1 << 24];
} ring SEC(".maps");

INLINE struct piece *begin_piece(u64 time, u32 kind) {
    struct piece *piece = ring_reserve(&ring, sizeof *piece, 0);
    if (piece) {
        piece->kind = kind;
        piece->thread = current_pid_tgid();
        piece->time = time;
        piece->length = 0;
    }
    return piece;
}

// Each of these returns whether there was room.

GLOBAL int send_path(u64 time, u32 kind, u64 path) {
    struct piece *piece = begin_piece(time, kind);
    if (!piece)
        return 0;
    struct walk walk = walk_from((struct path *)path);
    // Kept in the record, where the verifier does not follow each value that it could take.
    volatile u64 *length = &piece->length;
    for (int depth = 0; depth < MAX_DEPTH; depth++) {
        u64 name = step(&walk), used = *length;
        if (name == TOP || used >= PIECE_SIZE)
            break;
        long size = read_kernel_string(piece->bytes + used, 256, name);
        if (size > 0)
            *length = used + size;
    }
    ring_submit(piece, 0);
    return 1;
}

GLOBAL int send_string(u64 time, u64 address, int is_kernel) {
    struct piece *piece = begin_piece(time, TEXT);
    if (!piece)
        return 0;
    long size = is_kernel ? read_kernel_string(piece->bytes, PIECE_SIZE, address)
                          : read_user_string(piece->bytes, PIECE_SIZE, address);
    piece->length = size > 0 ? size - 1 : 0;
    ring_submit(piece, 0);
    return 1;
}

GLOBAL int send_piece(u64 time, u32 kind, u64 address, u64 size) {
    struct piece *piece = begin_piece(time, kind);
    if (!piece)
        return 0;
    asm volatile("" : "+r"(size));
    if (size > PIECE_SIZE)
        size = PIECE_SIZE;
    piece->length = read_user(piece->bytes, size, address) ? 0 : size;
    ring_submit(piece, 0);
    return 1;
}

GLOBAL int send_memory(u64 time, u32 kind, u64 from, u64 to) {
    for (int sent = 0; sent < MAX_PIECES && from < to; sent++, from += PIECE_SIZE) {
        if (!send_piece(time, kind, from, to - from))
            return 0;
    }
    return 1;
}

// Completes an event about `task`, or counts it as lost if it or its pieces found no room.
INLINE void send(struct task_struct *task, u64 tree, u64 time, u32 kind, int value, int is_whole) {
    struct event *event = is_whole ? ring_reserve(&ring, sizeof *event, 0) : 0;
    if (!event) {
        count_loss(tree);
        return;
    }
    struct task_struct *leader = READ(task->group_leader), *parent = READ(task->real_parent);
    struct pid *pid = READ(leader->thread_pid);
    struct upid *own = number_at(pid, READ(pid->level));
    u32 number = READ(task->tgid);
    struct member *member = map_lookup(&members, &number);
    event->kind = kind;
    event->thread = current_pid_tgid();
    event->time = time;
    event->tree = tree;
    event->pid = number;
    event->parent = READ(parent->tgid);
    event->inner = READ(own->nr);
    event->owner = member ? member->owner : ~0ull;
    event->value = value;
    current_comm(event->name, sizeof event->name);
    ring_submit(event, 0);
}
