//! Programs that talk to other hosts: what they send, and where the reply goes.

use belljar_catalog::variables::is_secret_name;

use super::call::is_among;
use super::{Call, files, text, unknown};
use crate::shell::Shell;
use crate::value::Value;
use crate::{Effect, Operation, UNKNOWN, glob};

pub(super) const CURL: &str = "-d= -F= -H= -T= -o= -u= -X= -A= -b= -e= -m= -w= -x= -r= -C= -c> -D> -E@ -K@ \
    --data= --data-ascii= --data-binary= --data-raw= --data-urlencode= --json= --form= --form-string= \
    --header= --upload-file= --output= --output-dir= --user= --oauth2-bearer= --request= --url= \
    --url-query= --user-agent= --cookie= --referer= --max-time= --connect-timeout= --write-out= \
    --retry= --retry-delay= --proxy= --proto= --resolve= --unix-socket= --cookie-jar> --dump-header> \
    --cert@ --key@ --cacert@ --config@ --netrc-file@";
pub(super) const WGET: &str = "-O= -P= -U= -T= -t= -i= -o> -a> --output-document= --directory-prefix= \
    --post-data= --post-file= --body-data= --body-file= --header= --user= --password= --user-agent= \
    --timeout= --tries= --method=";
pub(super) const SCP: &str = "-i@ -F@ -o= -P= -l= -c= -J= -S= -b<";
pub(super) const FORGE: &str = "-b= -t= -F= -f= -H= -X= -R= -d= -n= -q= --body= --title= --body-file= \
    --notes= --notes-file= --field= --raw-field= --input= --method= --repo= --desc= --jq= --json=";

/// The `host` or `host:port` of a URL with a scheme.
pub fn url_host(url: &str) -> Option<String> {
    let (scheme, rest) = url.split_once("://")?;
    let is_scheme =
        scheme.chars().all(|c| c.is_ascii_alphanumeric() || c == '+') && scheme != "file";
    is_scheme.then(|| authority(rest))
}

fn authority(address: &str) -> String {
    let authority = address.split(['/', '?', '#', '\\']).next().unwrap_or(address);
    authority.rsplit('@').next().unwrap_or(authority).to_ascii_lowercase()
}

/// What goes out in one request.
#[derive(Default)]
struct Request {
    sent: Value,
    login: Value,
}

impl Request {
    fn header(&mut self, header: &Value) {
        let name = header.text.split(':').next().unwrap_or_default();
        if is_secret_name(name) { self.login.append(header) } else { self.sent.append(header) }
    }

    /// The reply, or the file that a `file:` URL names.
    fn to(&self, shell: &mut Shell, url: &Value) -> Value {
        if !shell.spend(self.sent.cost() + self.login.cost()) {
            return Value::unknown();
        }
        if let Some(path) = url.text.strip_prefix("file://") {
            return shell.read(&url.with_text(path));
        }
        let (mut sent, mut login) = (self.sent.obscured(), self.login.obscured());
        let host = url_host(&url.text).unwrap_or_else(|| authority(&url.text));
        // A secret can be the address itself, as a webhook's is, or the password in it.
        let before_unknown = url.text.split(UNKNOWN).next().unwrap_or_default();
        let key =
            before_unknown.strip_suffix('=').and_then(|query| query.rsplit(['?', '&']).next());
        let is_login = before_unknown.is_empty()
            || url.text.contains("\u{fffd}@")
            || key.is_some_and(is_secret_name);
        if is_login {
            login.append(url)
        } else {
            sent.append(url)
        }
        shell.connect(host, &sent, &login)
    }
}

pub(super) fn curl(shell: &mut Shell, call: &Call) {
    let mut request = Request::default();
    for option in &call.options {
        let Some(value) = &option.value else { continue };
        let file = match option.name.as_str() {
            "-T" | "--upload-file" => {
                Some(if value.text == "." { "-" } else { value.text.as_str() })
            }
            "-F" | "--form" => value
                .text
                .split_once("=@")
                .or(value.text.split_once("=<"))
                .and_then(|(_, file)| file.split(';').next()),
            "--data-urlencode" => value
                .text
                .split_once('@')
                .filter(|(name, _)| !name.contains('='))
                .map(|(_, file)| file),
            "--data-raw" => None,
            _ => value.text.strip_prefix('@'),
        };
        match (file, option.name.as_str()) {
            (Some(file), _) => request.sent.append(&shell.read(&value.with_text(file))),
            (None, "-H" | "--header") => request.header(value),
            (None, "-u" | "--user" | "--oauth2-bearer" | "-b" | "--cookie" | "-x" | "--proxy") => {
                request.login.append(value)
            }
            (None, "-o" | "--output" | "--url") => {}
            (None, _) => request.sent.append(value),
        }
    }
    for url in call.operands.iter().chain(call.values("--url")) {
        let reply = request.to(shell, url);
        let file =
            call.has("-O --remote-name").then(|| saved_name(url, call.value("--output-dir")));
        shell.write(
            &file.or(call.value("-o --output").cloned()).unwrap_or_else(|| Value::known("-")),
            &reply,
        );
    }
}

pub(super) fn wget(shell: &mut Shell, call: &Call) {
    let mut request = Request {
        sent: Value::join(call.values("--post-data --body-data -U --user-agent"), ""),
        ..Request::default()
    };
    for file in call.values("--post-file --body-file -i") {
        request.sent.append(&shell.read(file));
    }
    call.values("--header").for_each(|header| request.header(header));
    for url in &call.operands {
        let reply = request.to(shell, url);
        let file = call.value("-O --output-document").cloned();
        shell.write(
            &file.unwrap_or_else(|| saved_name(url, call.value("-P --directory-prefix"))),
            &reply,
        );
    }
}

fn saved_name(url: &Value, directory: Option<&Value>) -> Value {
    let name = url.text.split(['?', '#']).next().and_then(|path| path.rsplit('/').next());
    let directory = directory.map_or(".", |directory| &directory.text);
    Value::known(format!(
        "{directory}/{}",
        name.filter(|name| !name.is_empty()).unwrap_or("index.html")
    ))
}

pub(super) fn httpie(shell: &mut Shell, call: &Call) {
    let has_method = is_among(call.operand(0), "GET POST PUT PATCH DELETE HEAD");
    let Some((url, items)) = call.operands_from(usize::from(has_method)).split_first() else {
        return;
    };
    let mut request =
        Request { sent: shell.standard_input(), login: Value::join(call.values("-a --auth"), "") };
    for item in items {
        match item
            .text
            .split_once('@')
            .filter(|(name, _)| !name.trim_end_matches('=').contains([':', '=']))
        {
            Some((_, file)) => request.sent.append(&shell.read(&item.with_text(file))),
            None if item.text.contains(':') => request.header(item),
            None => request.sent.append(item),
        }
    }
    let url = if url.text.starts_with(':') {
        url.with_text(format!("localhost{}", url.text))
    } else {
        url.clone()
    };
    let reply = request.to(shell, &url);
    shell.write(call.value("-o --output").unwrap_or(&Value::known("-")), &reply);
}

pub(super) fn netcat(shell: &mut Shell, call: &Call) {
    if call.has("-e -c --exec --sh-exec") {
        shell.emit(Effect::Operate { operation: Operation::RemoteShell, command: call.summary() });
    }
    let host = if call.has("-l --listen") {
        UNKNOWN.into()
    } else {
        format!("{}:{}", call.operand(0), call.operand(1))
    };
    exchange(shell, host);
}

pub(super) fn socat(shell: &mut Shell, call: &Call) {
    let (mut host, mut sent, mut runs) = (None, shell.standard_input(), false);
    for address in &call.operands {
        let (kind, rest) = address.text.split_once(':').unwrap_or(("file", &address.text));
        let rest = rest.split(',').next().unwrap_or(rest);
        match kind.to_ascii_lowercase().as_str() {
            "exec" | "system" => runs = true,
            "file" | "open" | "gopen" => sent.append(&shell.read(&address.with_text(rest))),
            kind if is_among(kind, "tcp* udp* ssl* openssl*") => host = Some(rest.to_owned()),
            _ => {}
        }
    }
    let Some(host) = host else { return };
    if runs {
        shell.emit(Effect::Operate { operation: Operation::RemoteShell, command: call.summary() });
    }
    shell.with_input(Some(sent), |shell| exchange(shell, host));
}

/// Sends the standard input and prints the reply.
fn exchange(shell: &mut Shell, host: String) {
    let sent = shell.standard_input();
    let reply = shell.connect(host, &sent, &Value::default());
    shell.print(&reply);
}

pub(super) fn ssh(shell: &mut Shell, call: &Call) {
    let Some((destination, rest)) = call.operands.split_first() else { return };
    // Options may follow the destination too.
    let rest = Call::parse("ssh", super::table::row("ssh").0, rest);
    for option in call.values("-o").chain(rest.values("-o")) {
        if let Some((name, code)) = option.text.split_once(['=', ' '])
            && is_among(&name.to_ascii_lowercase(), "proxycommand localcommand")
        {
            shell.subshell(|shell| shell.run_code(&option.with_text(code)));
        }
    }
    let code = Value::join(&rest.operands, " ");
    let sent = Value::join([&shell.standard_input(), &code], "");
    let reply = shell.connect(
        authority(destination.text.trim_start_matches("ssh://")),
        &sent,
        &Value::default(),
    );
    shell.elsewhere(Vec::new(), |shell| match rest.operands.is_empty() {
        true => shell.run(&[Value::known("sh")]),
        false => shell.run_code(&code),
    });
    shell.print(&reply);
}

/// scp and rsync, for which `host:path` is remote.
pub(super) fn remote_copy(shell: &mut Shell, call: &Call) {
    if call.program == "rsync" && call.has("-n --dry-run") {
        return;
    }
    transfer(shell, &call.operands, call.program == "rsync" || call.has("-r"));
    if let [_, .., destination] = call.operands.as_slice()
        && call.has("--delete*")
        && remote_host(&destination.text).is_none()
    {
        // Only what the source lacks goes, so it is never known to be everything.
        let is_whole = call.operand(0).ends_with('/') && !call.has("-f --exclude* --filter");
        let names = if is_whole { "*.*" } else { "\u{fffd}" };
        shell.emit(Effect::Delete { target: shell.target(destination).descendants(names) });
    }
}

/// The uploads among the commands on the standard input.
pub(super) fn sftp(shell: &mut Shell, call: &Call) {
    remote_copy(shell, call);
    let Some(destination) = call.operands.first() else { return };
    let destination = destination.with_text(format!("{}:", destination.text));
    for line in shell.standard_input().text.lines() {
        let mut words = line.split_whitespace().filter(|word| !word.starts_with('-'));
        if let (Some("put" | "mput" | "reput"), Some(file)) = (words.next(), words.next()) {
            let file = Value { pattern: glob::has_wildcard(file), ..Value::known(file) };
            transfer(shell, &[file, shell.copy(&destination)], true);
        }
    }
}

pub(super) fn cloud_copy(shell: &mut Shell, call: &Call) {
    match call
        .operands
        .iter()
        .take(3)
        .position(|word| is_among(&word.text, "cp mv sync rsync copy copyto put"))
    {
        Some(verb) => transfer(shell, call.operands_from(verb + 1), true),
        None => unknown(shell, call),
    }
}

fn transfer(shell: &mut Shell, operands: &[Value], recursive: bool) {
    let Some((destination, sources)) = operands.split_last() else { return };
    for source in sources {
        let contents = match remote_host(&source.text) {
            Some(host) => shell.connect(host, &Value::default(), &Value::default()),
            None => text::contents(shell, std::slice::from_ref(source), recursive),
        };
        match remote_host(&destination.text) {
            Some(host) => drop(shell.connect(host, &contents, &Value::default())),
            None if destination.text == "-" => shell.print(&contents),
            // A trailing slash means the directory's contents.
            None if source.text.ends_with('/') => {
                shell.write_target(shell.target(destination).recursive(true), &contents)
            }
            None => files::put(shell, source, destination, &contents, recursive),
        }
    }
}

pub fn remote_host(place: &str) -> Option<String> {
    url_host(place).or_else(|| {
        let (host, _) =
            place.split_once(':').filter(|(host, _)| !host.contains('/') && *host != "file")?;
        Some(authority(host))
    })
}

/// A name that is looked up reaches whoever serves its domain.
pub(super) fn look_up(shell: &mut Shell, call: &Call) {
    for name in &call.operands {
        let reply = shell.connect(name.text.clone(), name, &Value::default());
        shell.print(&reply);
    }
}

pub(super) fn mail(shell: &mut Shell, call: &Call) {
    let mut sent = Value::join(call.words.iter().chain([&shell.standard_input()]), "");
    for file in call.values("-a -A --attach") {
        sent.append(&shell.read(file));
    }
    for recipient in &call.operands {
        shell.connect(authority(&recipient.text), &sent, &Value::default());
    }
}

/// gh and glab, which publish what they are given.
pub(super) fn forge(shell: &mut Shell, call: &Call) {
    // Storing a secret for CI, or logging in, is what those commands are for.
    if is_among(call.operand(0), "secret auth variable completion") {
        return;
    }
    let uploads = match (call.operand(0), call.operand(1)) {
        ("gist" | "snippet", "create" | "new") => {
            text::contents(shell, call.operands_from(2), false)
        }
        ("release", "create" | "upload") => text::contents(shell, call.operands_from(3), false),
        _ => Value::default(),
    };
    let mut sent = Value::join(
        call.values("-b -t -n -f -F --body --title --notes --field --raw-field").chain([&uploads]),
        "",
    );
    for value in call.values("-F --field --body-file --notes-file --input") {
        let file = value
            .text
            .split_once('=')
            .map_or(Some(value.text.as_str()), |(_, field)| field.strip_prefix('@'));
        if let Some(file) = file {
            sent.append(&shell.read(&value.with_text(file)));
        }
    }
    let host = if call.program == "gh" { "github.com" } else { "gitlab.com" };
    let reply = shell.connect(host.to_owned(), &sent, &Value::default());
    shell.print(&reply);
}
