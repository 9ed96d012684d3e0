//! Times as people give them on a command line.

use anyhow::{Context, ensure};
use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use jiff::{Span, Timestamp};

/// The moment that lies a length of time, such as `30d` or `12h`, before now.
pub fn ago(text: &str) -> anyhow::Result<Timestamp> {
    let span: Span = text.parse().ok().context("give a length of time, such as 30d, 12h or 6mo")?;
    ensure!(!span.is_negative(), "a length of time cannot be negative");
    let then = Timestamp::now().to_zoned_datetime(TimeZone::system()).checked_sub(span);
    Ok(then.ok().context("that is too long ago")?.timestamp())
}

/// A length of time before now, or a date or time on the user's clock.
pub fn moment(text: &str) -> anyhow::Result<Timestamp> {
    let local = || TimeZone::system().to_timestamp(text.parse::<DateTime>().ok()?).ok();
    let moment = text.parse().ok().or_else(local).or_else(|| ago(text).ok());
    moment.context(
        "give a length of time before now, such as 2d, or a time, such as 2027-01-31T14:00",
    )
}
