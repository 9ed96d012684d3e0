//! What the library functions of scripting languages do.

use super::Script;
use crate::programs::url_host;
use crate::value::Value;
use crate::{Effect, Operation, Source, UNKNOWN, glob};

/// How many of a list's paths are followed.
const MAX_LISTED: usize = 64;

pub(super) fn takes_bare_arguments(name: &str) -> bool {
    matches!(
        name,
        "print" | "puts" | "say" | "echo" | "system" | "exec" | "unlink" | "rm_rf" | "open"
    )
}

/// A format with its places filled. The values come one to a line.
pub(super) fn filled(format: &Value, place: &str, values: &Value) -> Value {
    let mut lines = values.text.lines();
    let mut pieces = format.text.split(place);
    let mut text = pieces.next().unwrap_or_default().to_owned();
    text.extend(pieces.flat_map(|piece| [lines.next().unwrap_or("\u{fffd}"), piece]));
    Value { text, ..Value::join([format, values], "") }
}

impl Script<'_, '_> {
    /// `owner.name(arguments)`, where `receiver` is the owner's value.
    pub(super) fn call(
        &mut self,
        owner: &str,
        name: &str,
        receiver: &Value,
        arguments: &[Value],
    ) -> Value {
        let first = arguments.first().cloned().unwrap_or_default();
        let path = self.path(owner, name, receiver, arguments);
        let file = || {
            if is_path(receiver) && !first.text.starts_with(['/', '~']) { receiver } else { &first }
        };
        match (owner, name) {
            _ if path.is_some() => return path.unwrap_or_default(),
            (_, "open" | "fopen" | "openSync") if url_host(&first.text).is_none() => {
                return self.open(receiver, arguments);
            }
            (_, "read_text" | "read_bytes") => return self.read(receiver),
            ("File" | "IO", "read" | "readlines" | "binread" | "foreach")
            | ("Bun", "file")
            | (
                _,
                "readFile" | "readFileSync" | "createReadStream" | "readTextFile"
                | "readTextFileSync" | "file_get_contents" | "readfile" | "read_csv",
            ) if url_host(&first.text).is_none() => {
                return self.read(&first);
            }
            ("environ" | "ENV", "items" | "values" | "to_h" | "inspect" | "each") => {
                return self.note(self.shell.environment());
            }
            ("environ", "copy") => return self.shell.environment(),
            (_, "dotenv_values") => {
                return self.read(arguments.first().unwrap_or(&Value::known(".env")));
            }
            (_, "write_text" | "write_bytes") => self.write(receiver, arguments),
            ("File" | "IO" | "Bun", "write")
            | (
                _,
                "writeFile" | "writeFileSync" | "appendFile" | "appendFileSync"
                | "createWriteStream" | "writeTextFile" | "file_put_contents",
            ) => {
                self.write(&first, arguments.get(1..).unwrap_or_default());
            }
            (
                _,
                "rmtree" | "rm_rf" | "rm_r" | "remove_tree" | "rmSync" | "rmdirSync" | "removeSync",
            )
            | ("fs" | "promises", "rm") => {
                self.run(&["rm", "-r", "--"], &[first]);
            }
            ("os" | "Deno", "remove") | ("File", "delete") | (_, "unlink" | "unlinkSync") => {
                self.run(&["rm", "--"], std::slice::from_ref(file()))
            }
            ("shutil" | "FileUtils", "copy" | "copy2" | "cp")
            | (_, "copyfile" | "copytree" | "copyFile" | "copyFileSync" | "cpSync") => {
                self.run(&["cp", "-r", "--"], &arguments[..arguments.len().min(2)]);
            }
            ("shutil", "move") | ("os" | "fs", "rename" | "replace") | (_, "renameSync") => {
                self.run(&["mv", "--"], &arguments[..arguments.len().min(2)]);
            }
            ("os" | "fs", "symlink" | "link") | (_, "symlinkSync") => {
                self.run(&["ln", "--"], &arguments[..arguments.len().min(2)]);
            }
            ("os", "dup2") | ("pty", "spawn") if self.host.is_some() => {
                let command = format!("{owner}.{name}");
                self.shell.emit(Effect::Operate { operation: Operation::RemoteShell, command });
            }
            ("subprocess" | "sp", "run" | "call")
            | ("os" | "", "system" | "popen")
            | (
                _,
                "Popen" | "check_output" | "check_call" | "getoutput" | "execSync" | "shell_exec"
                | "passthru",
            )
            | ("child_process" | "cp", "exec") => return self.command(&first),
            (_, "spawn" | "spawnSync" | "execFile" | "execFileSync") => {
                return self.command(&Value::join(arguments.iter().take(2), "\n"));
            }
            ("", "exec" | "eval" | "Function") | (_, "runInThisContext" | "runInNewContext") => {
                self.evaluate(&first)
            }
            ("", "print" | "puts" | "say" | "echo" | "print_r" | "var_dump")
            | (_, "pprint")
            | ("console", _)
            | ("stdout" | "stderr", "write") => {
                let data = self.data(arguments);
                self.shell.print(&data.obscured());
                self.printing = !data.is_known();
            }
            (_, "bool" | "len" | "Boolean" | "keys" | "exists" | "existsSync") => {
                if name == "keys" {
                    self.read.from.remove(&Source::Environment);
                }
                return Value::unknown();
            }
            _ => return self.network(owner, name, receiver, arguments),
        }
        Value::unknown()
    }

    /// The result of a function that makes a path.
    fn path(
        &self,
        owner: &str,
        name: &str,
        receiver: &Value,
        arguments: &[Value],
    ) -> Option<Value> {
        let subject = arguments.first().unwrap_or(receiver);
        Some(match name {
            "home" | "homedir" => self.shell.value_of("HOME"),
            "getcwd" | "cwd" => self.shell.value_of("PWD"),
            "gettempdir" | "tmpdir" => Value::known("/tmp"),
            "parent" | "dirname" => subject.with_text(format!("{}/..", subject.text)),
            "expanduser" | "expand_path" | "expandvars" => {
                let home = self.shell.value_of("HOME").text;
                let paths = subject.text.lines().take(MAX_LISTED).map(|path| {
                    let rest = path.strip_prefix('~').or(path.strip_prefix("$HOME"));
                    rest.map_or(path.to_owned(), |rest| format!("{home}{rest}"))
                });
                Value { text: paths.collect::<Vec<_>>().join("\n"), ..subject.clone() }
            }
            "format" if receiver.text.contains("{}") => {
                filled(receiver, "{}", &Value::join(arguments, "\n"))
            }
            "Path" | "PosixPath" | "str" | "abspath" | "realpath" => Value::join(arguments, "/"),
            "resolve" | "absolute" if arguments.is_empty() => receiver.clone(),
            "join" | "resolve" if arguments.len() > 1 || owner == "path" => {
                Value::join(arguments, "/")
            }
            "joinpath" => Value::join([receiver].into_iter().chain(arguments), "/"),
            "glob" | "rglob" | "iterdir" => {
                let deep = if name == "rglob" { "**/" } else { "" };
                let names = arguments.first().map_or("*", |names| &names.text);
                let text = if is_path(receiver) {
                    format!("{}/{deep}{names}", receiver.text)
                } else {
                    names.to_owned()
                };
                Value { pattern: glob::has_wildcard(&text), ..Value::known(text) }
            }
            _ => return None,
        })
    }

    fn open(&mut self, receiver: &Value, arguments: &[Value]) -> Value {
        let mut words: Vec<Value> =
            is_path(receiver).then_some(receiver).into_iter().chain(arguments).cloned().collect();
        // Perl's: a handle, then the mode and the path as one string or two.
        if let [_, mode, rest @ ..] = words.as_slice()
            && mode.text.starts_with(['<', '>', '/'])
        {
            let path = rest
                .first()
                .cloned()
                .unwrap_or_else(|| mode.with_text(mode.text.trim_start_matches(['<', '>', ' '])));
            words = vec![path, Value::known(if mode.text.starts_with('>') { "w" } else { "r" })];
        }
        let Some((file, modes)) = words.split_first() else { return Value::unknown() };
        if modes.iter().any(|mode| mode.text.len() <= 3 && mode.text.contains(['w', 'a', 'x', '+']))
        {
            self.shell.write(file, &Value::unknown());
            return Value::unknown();
        }
        self.read(file)
    }

    /// A loop's variable stands for each item of its list.
    fn read(&mut self, files: &Value) -> Value {
        let mut contents = Value::default();
        for file in files.text.lines().take(MAX_LISTED) {
            contents.append(&self.shell.read(&files.with_text(file)));
        }
        self.note(contents.obscured())
    }

    fn write(&mut self, file: &Value, arguments: &[Value]) {
        let data = self.data(&arguments[..arguments.len().min(1)]);
        self.shell.write(file, &data);
    }

    fn run(&mut self, command: &[&str], operands: &[Value]) {
        let words: Vec<Value> =
            command.iter().copied().map(Value::known).chain(operands.iter().cloned()).collect();
        self.shell.run(&words);
    }

    /// A list's items arrive one to a line.
    pub(super) fn command(&mut self, command: &Value) -> Value {
        let output = self.shell.capture(|shell| {
            shell.subshell(|shell| match command.text.split_once('\n') {
                Some((program, _)) if !program.contains(' ') => {
                    shell.run(
                        &command
                            .text
                            .lines()
                            .map(|word| command.with_text(word))
                            .collect::<Vec<_>>(),
                    );
                }
                _ if command.text.starts_with(UNKNOWN) => {
                    let mut code = command.obscured();
                    code.from.retain(|from| matches!(from, Source::Download(_)));
                    shell.run_unknown(&code);
                }
                _ => shell.run_code(command),
            });
        });
        self.shell.print(&output);
        self.note(output.obscured())
    }

    /// `exec` runs a string as code in Python and as a command elsewhere.
    fn evaluate(&mut self, code: &Value) {
        if code.text.starts_with(UNKNOWN) {
            let data = self.data(std::slice::from_ref(code));
            return self.shell.run_unknown(&data);
        }
        let arguments = self.arguments;
        self.shell.nested(|shell| super::follow(shell, self.interpreter, code, arguments));
        if crate::syntax::parse(&code.text).is_ok() {
            self.command(code);
        }
    }

    /// Any other function that is named for taking in a file, and is given a whole path.
    fn hand_over(&mut self, name: &str, arguments: &[Value]) {
        let lower = name.to_ascii_lowercase();
        let takes_file = ["read", "load", "parse", "require", "add", "archive", "from_"]
            .iter()
            .any(|word| lower.contains(word));
        for path in arguments
            .iter()
            .filter(|path| takes_file && path.text.starts_with('/') && !lower.contains("dir"))
        {
            let target = self.shell.target(path);
            self.shell.emit(Effect::Pass { target, program: format!("{name}()") });
        }
    }

    fn network(&mut self, owner: &str, name: &str, receiver: &Value, arguments: &[Value]) -> Value {
        let url = arguments.iter().take(2).find_map(|argument| url_host(&argument.text));
        let first =
            arguments.first().map_or("", |first| first.text.lines().next().unwrap_or_default());
        let host = match (owner, name) {
            (_, "urlopen" | "urlretrieve" | "Request" | "fetch")
            | (
                "requests" | "httpx" | "axios" | "http" | "https",
                "get" | "post" | "put" | "patch" | "request",
            ) => url.or(self.host.clone()).or(Some(UNKNOWN.into())),
            (_, "get" | "post" | "put" | "request" | "open" | "URI" | "file_get_contents")
                if url.is_some() =>
            {
                url
            }
            (_, "HTTPConnection" | "HTTPSConnection" | "create_connection") => {
                Some(first.to_owned())
            }
            (_, "connect") if arguments.first().is_some_and(|pair| pair.text.contains('\n')) => {
                Some(first.to_owned())
            }
            (_, "send" | "write" | "sendall" | "request" | "end" | "post" | "post_form") => {
                self.host.clone()
            }
            _ => None,
        };
        let Some(host) = host else {
            self.hand_over(name, arguments);
            let mut result = Value::join([receiver].into_iter().chain(arguments), "").obscured();
            if matches!(name, "b64decode" | "atob" | "base64_decode" | "fromhex" | "decompress") {
                result.from.insert(Source::Scrambled(name.to_owned()));
            }
            return result;
        };
        let (mut sent, mut login) = (self.data(arguments), Value::default());
        if self.signs_in || host.starts_with(UNKNOWN) {
            (login.from, sent.from) =
                sent.from.into_iter().partition(|from| matches!(from, Source::Variable(_)));
        }
        self.host = Some(host.clone());
        let reply = self.shell.connect(host, &sent, &login);
        if let ("urlretrieve", [_, file, ..]) = (name, arguments) {
            self.shell.write(file, &reply);
        }
        self.note(reply)
    }
}

/// Whether a receiver is a path, as opposed to a module.
fn is_path(value: &Value) -> bool {
    value.text.chars().any(|c| c != UNKNOWN)
}
