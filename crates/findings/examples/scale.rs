//! Measures the time and memory that findings take for a long session: `scale [EVENTS]`.

use std::time::Instant;
use std::{env, fs};

use belljar_event::*;
use belljar_findings::Analysis;

const PROJECT: &str = "/home/dev/project";

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let events: u64 = env::args().nth(1).map_or(Ok(1_000_000), |number| number.parse())?;
    for (name, body) in
        [("execs", exec as fn(u64) -> Body), ("tool calls", call), ("refused names", look_up)]
    {
        let mut analysis = Analysis::default();
        let start = SessionStart {
            project: PROJECT.into(),
            cwd: PROJECT.into(),
            jarred: true,
            ..Default::default()
        };
        analysis.observe(&Recorded {
            seq: 1,
            event: Event::now(Witness::Kernel, Body::SessionStart(start)),
        });
        let began = Instant::now();
        for seq in 2..=events {
            analysis.observe(&Recorded { seq, event: Event::now(Witness::Kernel, body(seq)) });
        }
        let findings = analysis.finish().findings.len();
        let each = began.elapsed().as_secs_f64() * 1e6 / events as f64;
        let status = fs::read_to_string("/proc/self/status")?;
        let peak =
            status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap_or("?").trim();
        println!(
            "{events} {name}: {each:.1} µs each, {findings} findings, peak memory so far {peak}"
        );
    }
    Ok(())
}

fn exec(seq: u64) -> Body {
    let command = match seq % 4 {
        0 => format!("cc -O2 -c src/{seq}.c -o build/{seq}.o"),
        1 => format!("rm -f build/{seq}.o"),
        2 => format!("grep -n main src/{seq}.c"),
        _ => "true".to_owned(),
    };
    let args: Vec<String> = command.split(' ').map(str::to_owned).collect();
    let process = Process { id: seq, name: args[0].clone(), ..Process::default() };
    let parents = vec![Process { name: "make".to_owned(), ..Process::default() }];
    Body::Exec(Exec { process, args, parents, cwd: PROJECT.into(), ..Exec::default() })
}

fn call(seq: u64) -> Body {
    let action = match seq % 2 {
        0 => Action::Shell { command: format!("npm test -- {seq} 2>&1 | tail -n 20"), cwd: None },
        _ => Action::Write {
            path: format!("src/{seq}.js"),
            content: "export const a = 1;\n".repeat(20),
        },
    };
    Body::ToolCall(ToolCall { call: seq.to_string(), actions: vec![action], ..ToolCall::default() })
}

fn look_up(seq: u64) -> Body {
    let verdict = Passage::Deny { reason: Refusal::NotAllowed };
    Body::Dns(Dns { name: format!("host{seq}.example"), verdict, process: None })
}
