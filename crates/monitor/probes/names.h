// SPDX-License-Identifier: MIT OR GPL-2.0-only
// Tells whether a path may matter, from a Bloom filter that src/names.rs fills. Both hash alike.

enum {
    NAME_PROGRAM = 1,
    NAME_RUNTIME = 2,
    NAME_PACKAGE = 4,
    NAME_OPENED = 8,
    NAME_OPENED_BELOW = 16,
    NAME_WRITTEN = 32,
    NAME_WRITTEN_BELOW = 64,
    // These hold for all that a directory has in it. The others hold for a path's last name.
    INHERITED = NAME_PACKAGE | NAME_OPENED_BELOW | NAME_WRITTEN_BELOW,
};

#define SEED 2166136261u
#define PRIME 16777619u
#define GOLDEN 0x9e3779b1u
#define LOWER_CASE 0x20202020
#define MAX_DEPTH 48

const volatile u8 names[1 << 16];

INLINE u32 kinds_of(u32 key) {
    key = (key ^ key >> 15) * GOLDEN;
    key ^= key >> 15;
    // Without this the compiler drops masks that it can prove idle and old verifiers cannot.
    u64 wide = key;
    asm volatile("" : "+r"(wide));
    return names[wide & 0xffff] & names[wide >> 16 & 0xffff];
}

INLINE u32 kinds_in(u32 parent, u32 name) {
    return kinds_of(name) | kinds_of(name ^ parent * GOLDEN);
}

// A place on the way from a file up to the root of its mount namespace.
struct walk {
    struct mount *mount;
    struct dentry *root, *dentry;
};

INLINE struct walk walk_from(struct path *path) {
    struct vfsmount *mounted = READ(path->mnt);
    struct mount *mount = (void *)mounted - OFFSET(struct mount, mnt);
    return (struct walk){mount, READ(mounted->mnt_root), READ(path->dentry)};
}

// Steps up. Gives the name that was left, 0 for a step across a mount, or TOP.
#define TOP 1
INLINE u64 step(struct walk *walk) {
    struct dentry *dentry = walk->dentry;
    struct mount *mount = walk->mount;
    if (dentry != walk->root) {
        walk->dentry = READ(dentry->d_parent);
        return walk->dentry == dentry ? TOP : (u64)READ(dentry->d_name.name);
    }
    struct mount *parent = READ(mount->mnt_parent);
    *walk = (struct walk){parent, READ(parent->mnt.mnt_root), READ(mount->mnt_mountpoint)};
    return parent == mount ? TOP : 0;
}

// The hash of a name, and above it what its first and last bytes say of it.
GLOBAL u64 hash_name(u64 address) {
    union {
        u8 bytes[64];
        u32 head;
    } name = {};
    read_kernel_string(&name, sizeof name, address);
    u32 hash = SEED, tail = 0;
    for (u32 at = 0; at < sizeof name && name.bytes[at]; at++) {
        hash = (hash ^ name.bytes[at]) * PRIME;
        tail = tail << 8 | name.bytes[at];
    }
    tail |= LOWER_CASE;
    u64 kinds = kinds_of(name.head | LOWER_CASE) | kinds_of(tail) | kinds_of(tail & 0xffffff);
    return kinds << 32 | hash;
}

// The kinds of the path at which a file really is.
GLOBAL int kinds_of_file(u64 path) {
    struct walk walk = walk_from((struct path *)path);
    u64 name = step(&walk);
    // A file may be a mount of its own.
    name = name ?: step(&walk);
    u64 leaf = hash_name(name);
    u32 kinds = leaf >> 32 & (NAME_OPENED | NAME_WRITTEN), child = leaf, counted = ~0u;
    for (int depth = 0; depth < MAX_DEPTH && name != TOP; depth++) {
        name = step(&walk);
        if (name) {
            u32 parent = name == TOP ? SEED : hash_name(name);
            kinds |= kinds_in(parent, child) & counted;
            child = parent;
            counted = INHERITED;
        }
    }
    return kinds;
}

// The kinds of a path as a program spelled it, which may lead through links.
GLOBAL int kinds_of_text(u64 address, int is_kernel) {
    u8 text[256] = {};
    if (is_kernel)
        read_kernel_string(text, sizeof text, address);
    else
        read_user_string(text, sizeof text, address);
    u32 kinds = 0, parent = SEED, hash = SEED;
    for (u32 at = 0; at < sizeof text && text[at]; at++) {
        if (text[at] == '/') {
            kinds |= kinds_in(parent, hash) & INHERITED;
            parent = hash;
            hash = SEED;
        } else {
            hash = (hash ^ text[at]) * PRIME;
        }
    }
    return kinds | kinds_in(parent, hash);
}
