//! The answer that is given if the hook panics, crashes or runs out of time.

use std::panic::{self, AssertUnwindSafe};
use std::time::Duration;

use belljar_agents::{Agent, Answer, Reply};
use belljar_event::Verdict;
use belljar_sys::last_words::{self, Note, Will, Words};

use super::DEADLINE;
use crate::wording::failed;

pub struct SafetyNet {
    reply: Reply,
    verdict: Verdict,
    /// The verdict, once nothing is left but to record it.
    settled: Option<Answer>,
    note: Option<Note>,
}

impl SafetyNet {
    /// Runs `work`, whose error is the cause for which a call could not be judged.
    pub fn spread(
        agent: &'static Agent,
        work: impl FnOnce(&mut Self) -> Result<Answer, String>,
    ) -> Answer {
        let reply = Reply::to_call(agent);
        let mut net = Self { reply, verdict: Verdict::Deny, settled: None, note: None };
        if let Err(error) = last_words::arm(net.will(), DEADLINE) {
            return net.answer(&format!("cannot set a deadline: {error}"));
        }
        let answer = net.catch(work);
        net.allow(Duration::ZERO);
        answer
    }

    pub fn fail_open(&mut self) {
        self.verdict = Verdict::Allow;
        last_words::revise(self.will());
    }

    pub fn expect(&mut self, reply: Reply, note: Option<Note>) {
        (self.reply, self.note) = (reply, note);
        last_words::revise(self.will());
    }

    pub fn settle(&mut self, answer: Answer, note: Note) {
        self.settled = Some(answer);
        self.expect(self.reply, Some(note));
    }

    pub fn allow(&self, limit: Duration) {
        last_words::allow(limit);
    }

    fn catch(&mut self, work: impl FnOnce(&mut Self) -> Result<Answer, String>) -> Answer {
        let done = panic::catch_unwind(AssertUnwindSafe(|| work(self))).unwrap_or_else(|panic| {
            self.note.as_ref().map(Note::leave);
            let text = panic.downcast_ref::<String>().map(String::as_str);
            let text = text.or(panic.downcast_ref::<&str>().copied()).unwrap_or("no cause given");
            Err(format!("it met a bug of its own ({text})"))
        });
        done.unwrap_or_else(|cause| self.answer(&cause))
    }

    fn answer(&self, cause: &str) -> Answer {
        let unsettled = || self.reply.answer(self.verdict, &failed(cause, self.verdict));
        self.settled.clone().unwrap_or_else(unsettled)
    }

    fn will(&self) -> Will {
        let words = |cause| {
            let Answer { stdout, stderr, code } = self.answer(cause);
            Words { stdout, stderr, code }
        };
        let late = match crate::in_jar() {
            true => "the input, the analysis or the jar's supervisor took longer than its deadline",
            false => "the input or the analysis took longer than its deadline",
        };
        Will {
            on_crash: words("it crashed or ran out of memory"),
            on_timeout: words(late),
            note: self.note.clone(),
        }
    }
}

#[cfg(test)]
mod tests {
    use belljar_catalog::agents::CLAUDE;

    use super::*;

    fn net() -> SafetyNet {
        SafetyNet {
            reply: Reply::to_call(&CLAUDE),
            verdict: Verdict::Deny,
            settled: None,
            note: None,
        }
    }

    #[test]
    fn a_panic_is_a_refusal_that_names_it() {
        let answer = net().catch(|_| panic!("index {} is out of range", 3));
        assert_eq!((answer.code, answer.stdout.as_str()), (2, ""));
        assert!(answer.stderr.contains("index 3 is out of range"));
    }

    #[test]
    fn a_panic_while_recording_leaves_the_verdict_and_a_note() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let path = std::ffi::CString::new(file.path().to_str().unwrap()).unwrap();
        let answer = net().catch(|net| {
            net.settle(Answer::default(), Note { files: vec![path], line: b"lost".to_vec() });
            panic!("while recording")
        });
        assert_eq!(answer, Answer::default());
        assert_eq!(std::fs::read(file.path()).unwrap(), b"lost");
    }
}
