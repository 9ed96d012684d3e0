"""Seeded, harmless shell commands on a few scratch files.

They are run for real, so every path is in the starting directory, and nothing that may turn out
empty starts one. Only the first `cd` can fail, since the analysis takes a later one to succeed.
"""

from __future__ import annotations

import random
import re

FILES = {
    "a.txt": "zero\n",
    "which": "b.txt\n",
    "b.txt": "one\ntwo\n",
    "c.log": "three\n",
    "two words": "four\n",
    ".hidden": "five\n",
    "list": "a.txt\nc.log\n",
    "sub/a.txt": "six\n",
    "sub/d.log": "seven\n",
    "sub/deep/b.txt": "eight\n",
    "old/a.txt": "ten\n",
    "v1.0/a.txt": "nine\n",
}

# Each <name> stands for one of the lines under that name. A line that is there twice is likelier.
GRAMMAR = r"""
name:
    a.txt
    b.txt
    c.log
    d.log
    sub/a.txt
    new
directory:
    sub
    sub/deep
    v1.0
file:
    <name>
    <name>
    "$x"
    $x
    $y
    "${y}"
    <spelled>
    <expanded>
    <expanded>
spelled:
    '<name>'
    ./"<name>"
    two\ words
    a".t"'xt'
    $'\x61.tx\164'
    .hidden
    sub/../<name>
    .//<name>
    "$PWD"/<name>
    ~+/<name>
expanded:
    "${x%.*}.log"
    "${x##*/}"
    ${y/a/b}
    ${y/#a/b}
    ${y/%txt/log}
    ./${x//[ab]/c}
    "${x%"$(cat c.log)"}"
    ./${x:2}
    ./"${x:0:1}".txt
    "${x,,}"
    "${unset:-<name>}"
    ${unset:-"two words"}
    "${empty:-<name>}"
    ./${empty-sub/}a.txt
    ./${empty:+sub/}a.txt
    ./${unset:+sub/}a.txt
    ./${x:+sub/}a.txt
    "${!pointer}"
    $array
    "${array[1]}"
    "${array[-1]}"
    "$1"
    "${2:-new}"
    $(echo <name>)
    "`printf %s <name>`"
    $(printf '%.1s.txt' bcd)
    $(printf 'new%02d' 7)
    "$(basename sub/a.txt)"
    "$(dirname sub/x)/a.txt"
    "$(cd "$top"/sub; pwd)/a.txt"
    "$(<which)"
    "$(printf '%s\n' <name> <name> | <filter>)"
    new$((1 + 1))
files:
    <file>
    <file>
    <file> <file>
    *.txt
    ?.*
    [ab].txt
    [![:upper:]].log
    */a.txt
    .h*
    {a,b}.txt
    {a.txt,sub/{a.txt,d.log}}
    {a..c}.txt
    "${array[@]}"
    "${array[@]:1}"
    ${array[@]+"${array[@]}"}
    "${array[*]}"
    "$@"
    "${@:2}"
    "$*"
    $pair
    "$pair"
    $(cat list)
    $(<lister>)
lister:
    echo <name> <name>
    printf '%s\n' <name> <name>
    printf '%s\n' <name> <name> | <filter>
    cat list
    ls *.txt
    find <search>
    (cd sub && find . -name '*.txt')
filter:
    head -n 1
    tail -1
    sort -r
    tac
    grep txt
    grep -o 'a.txt'
    head -c 5
    tr '\n' ' '
    sed s/a/b/
search:
    . -name '*.txt'
    sub -type f
    . -maxdepth 1 -name '*.log'
    . -iname A.TXT
    . -path './sub/*' -type f
    . -name sub -prune -o -name '*.txt'
    . \( -name '*.log' -o -name 'b*' \)
    . -name '*.log' -o -type f
    . -type f ! -name '*.txt'
    a.txt
    *.txt -type f
action:
    mark <files>
    mark <files>
    cat <files>
    rm -f <files>
    rm -f -- <files>
    echo x > <file>
    echo x >> <file>
    cp <file> <file>
    mv <file> <file>
    <program>
    <program>
    <redirection>
    <wrapper>
    <wrapper>
program:
    touch <files>
    cp <files> <directory>
    cp -t <directory> <files>
    cp -r <directory> new
    cp -r sub/. v1.0
    cp -rT sub v1.0
    cp --parents sub/a.txt v1.0
    mkdir -p new.d && cp <file> new.d
    mv old moved
    rm -r old
    install -m 644 <file> <file>
    ln -sf <name> link; cat link
    ln -sf ../<name> sub/link; echo x > sub/link
    ln -sf <name> link; rm link
    ln -sfn <directory> link; rm link/a.txt
    echo x | tee <files>
    tee -a <file> < list
    sed -i s/o/0/ <files>
    sed -i.bak -e s/o/0/ <files>
    sed -n 1p <files>
    sort -o <file> <file>
    uniq <file> <file>
    split -l 1 <file> part
    head -n 1 <files>
    grep -c e <files>
    grep -r e <directory>
    awk '{ print > "new" }' <file>
    cut -c1 <files>
    wc -l <files>
    diff <file> <file>
    truncate -s 0 <files>
    dd if=<name> of=<name>
    gzip -f <file>
    gzip -kf c.log; gunzip -f c.log.gz
    tar cf new.tar <files>
    tar cf - -C sub . | tar xf - -C v1.0
redirection:
    cat < <file> > <file>
    > <file>
    mark 2> <file>
    mark &>> <file>
    echo x >| <file>
    echo x 1<> <file>
    exec 3> <file>; echo x >&3
    exec 4< <file>; cat <&4
    cat <(cat <file>)
    cat > <file> <<END⏎$(mark <file>) \$(mark no)⏎END⏎:
    cat <<'END' > <file>⏎$(mark no)⏎END⏎:
    bash <<END⏎rm -f <name> $x⏎END⏎:
    echo <name> > note; echo <name> > note; rm -f "$(cat note)"
    echo <name> >> list; rm -f $(cat list)
    echo a.txt > note; sed -i s/a/b/ note; rm -f $(cat note)
    echo 'rm -f "$1"' > script; bash script <file>
    echo 'x=$1' > script; . ./script <name>; mark "$x"
wrapper:
    env v=1 rm -f <files>
    env -C <directory> rm -f <name>
    command cat <files>
    timeout 9 nice cat <files>
    eval "rm -f $x"
    eval 'mark <name> "$y"'
    bash -c 'rm -f ./${x}a.txt "$y"'
    x=<name> sh -c 'cat "$x"'
    env -u y bash -c 'rm -f ./${y}a.txt'
    sh -c 'mark "$0" "$@"' <files>
    bash -c "cd $top/<directory>; rm -f $x"
    <lister> | xargs -r rm -f
    <lister> | xargs -r -n1 mark
    <lister> | xargs -I{} cp {} {}.bak
    echo a.txt new b.txt c.log | xargs -n 2 mv
    echo '"two words" a.txt' | xargs rm -f
    printf a.txt,b.txt | xargs -d, rm -f
    printf '%s\0' <files> | xargs -0 cat
    find <search> -delete
    find <search> -exec cat {} +
    find <search> -exec sh -c 'rm -f "$1"' _ {} \;
    find sub -name d.log -execdir touch new \;
    find . -maxdepth 1 -name '*.log' -exec cp {} sub/{} \;
change:
    x=<name>
    x=<name>
    y=<file>
    x+=.bak
    export x
    declare x=<name>
    unset x
    x=<name> true
    : "${empty:=<name>}"
    printf -v x %s <name>
    read -r x y <<< '<name>  <name>'
    IFS=, read -r x y <<< <name>,<name>
    read -ra array <<< '<name> <name>'
    mapfile -t array < <(printf '%s\n' <name> <name>)
    array+=(<name>)
    array[1]=<name>
    set -- <name> <name>
    set --
    shift
    IFS=:; pair=<name>:<name>
    shopt -s dotglob; cat *den
    cd "$top"/<directory>
    cd "$top" && cd <directory>
    cd "$top"/<directory> && cd -
    pushd "$top"/<directory>; <action>; popd
opening:
    pwd
    pwd
    cd missing
    cd missing && ls
test:
    [ -f <name> ]
    [[ $x == a* ]]
    test -d <directory>
    ! [ -e <name> ]
    grep -q one b.txt
    false
step:
    <action>
    <change>
    <change>
    <block>
steps:
    <step>
    <step>; <action>
    <step>⏎<action>
block:
    ( <steps> )
    { <steps>; }
    { <steps>; } | cat
    { <steps>; } & wait
    : "$( <steps> )"
    <test> && { <steps>; }
    <test> && <change>
    <test> || { <steps>; }
    if <test>; then <steps>; fi
    if <test>; then <step>; elif <test>; then <step>; else <step>; fi
    case $x in a*) <step>;; b*) <step>;; *.log) <step>;; esac
    for x in <files>; do <action>; done
    for x in <name> <name>; do <test> && break; done
    for x in <name> <name>; do <test> && continue; y=$x; done
    for ((n = 0; n < 2; n++)); do touch new$n; done
    n=0; while [ $n -lt 2 ]; do touch new$n; n=$((n + 1)); done
    n=0; ((n++)); touch new$n
    n=0; let n+=2; touch new$n
    while [ $# -gt 0 ]; do cat "$1"; shift; done
    <lister> | while read -r x; do <action>; done
    while read -r x; do mark "$x"; done < list
    f() { <steps>; }; f <files>
    f() { local x=<name>; <action>; }; f
    f() { x=<name>; <test> && return; x=<name>; }; f
    (cd "$top"/<directory>; trap 'rm -f <name>' EXIT)
"""

START = (
    "top=$PWD; <opening>; x=<name>; export y=<name>; empty=; pointer=x; pair='<name> <name>'; "
    "array=(<name> 'two words' <name>); set -- <name> <name>⏎"
)
RULES = {
    name: [line.strip() for line in lines.splitlines()]
    for name, lines in re.findall(r"^(\w+):\n((?: .*\n)+)", GRAMMAR, re.MULTILINE)
}
DEEPEST_BLOCK = 6


def command(seed: int) -> str:
    chance = random.Random(seed)

    def expand(text: str, depth: int) -> str:
        def choose(found: re.Match[str]) -> str:
            name = "action" if found[1] == "block" and depth > DEEPEST_BLOCK else found[1]
            return expand(chance.choice(RULES[name]), depth + 1)

        return re.sub(r"<([a-z]+)>", choose, text)

    while True:
        text = expand(START + "<step>; <steps>; <action>", 0)
        # A function that is defined within itself could call itself without end.
        if text.count("f() ") < 2:
            return text.replace("⏎", "\n")
