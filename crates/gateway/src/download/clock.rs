//! The time by which a release's age is told. A clock that has jumped ahead must not age one.

use std::sync::atomic::{AtomicI64, Ordering};

use belljar_event::Timestamp;
use http::HeaderMap;
use http::header::{AGE, DATE};
use jiff::fmt::rfc2822::DateTimeParser;

use super::text;

/// Less than this is taken for a reply's time on its way.
const TOLERATED: i64 = 10 * 60;

#[derive(Default)]
pub struct Clock {
    /// How many seconds this machine was ahead of the registry that replied last.
    ahead: AtomicI64,
}

impl Clock {
    pub fn compare(&self, reply: &HeaderMap) {
        let Ok(date) = DateTimeParser::new().parse_timestamp(text(reply, DATE)) else { return };
        let cached_for = text(reply, AGE).parse::<u32>().map_or(0, i64::from);
        let ahead = Timestamp::now().as_second() - date.as_second() - cached_for;
        self.ahead.store(if ahead > TOLERATED { ahead } else { 0 }, Ordering::Relaxed);
    }

    pub fn seconds_since(&self, published: Timestamp) -> i64 {
        let age = Timestamp::now().as_second() - published.as_second();
        let corrected = age - self.ahead.load(Ordering::Relaxed);
        // A registry that serves a release from its own future is the one with the wrong clock.
        if corrected < -TOLERATED { age } else { corrected }
    }
}
