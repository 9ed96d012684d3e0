//! The names of sessions.

use std::fmt;

use jiff::Timestamp;
use jiff::tz::Offset;
use serde::{Deserialize, Serialize};

use crate::{Error, Result};

/// Crockford's base 32, which leaves out the letters that are misread.
const DIGITS: &[u8; 32] = b"0123456789abcdefghjkmnpqrstvwxyz";

/// `270102-065511-k3f9`: the date and time in UTC, two digits of milliseconds and two of chance.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct SessionId(String);

impl SessionId {
    pub(crate) fn new(now: Timestamp) -> Result<Self> {
        let time = Offset::UTC.to_datetime(now);
        let chance = getrandom::u32().map_err(Error::Random)? as usize;
        let tail = (time.millisecond() as usize) << 10 | chance & 0x3ff;
        let mut id = time.strftime("%Y%m%d-%H%M%S-").to_string().split_off(2);
        id.extend([15, 10, 5, 0].map(|shift| char::from(DIGITS[tail >> shift & 31])));
        Ok(Self(id))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// The second in which the session began.
    pub fn started(&self) -> Option<Timestamp> {
        let time = jiff::civil::DateTime::strptime("%Y%m%d-%H%M%S", format!("20{}", &self.0[..13]));
        Offset::UTC.to_timestamp(time.ok()?).ok()
    }
}

/// An id names files, so nothing but an id's own shape is accepted.
impl TryFrom<String> for SessionId {
    type Error = Error;

    fn try_from(text: String) -> Result<Self> {
        let fits = |(at, byte): (usize, u8)| match at {
            6 | 13 => byte == b'-',
            0..13 => byte.is_ascii_digit(),
            _ => DIGITS.contains(&byte),
        };
        if text.len() == 18 && text.bytes().enumerate().all(fits) {
            Ok(Self(text))
        } else {
            Err(Error::NoSuchSession(text))
        }
    }
}

impl fmt::Display for SessionId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ids_sort_by_the_millisecond_and_tell_their_time() {
        let at = |time: &str| SessionId::new(time.parse().unwrap()).unwrap();
        let first = at("2027-01-02T06:55:11.031Z");
        assert!(first.as_str().starts_with("270102-065511-0z"));
        assert!(first < at("2027-01-02T06:55:11.032Z"));
        assert_eq!(first.started(), "2027-01-02T06:55:11Z".parse().ok());
        assert_eq!(SessionId::try_from(first.to_string()).unwrap(), first);
    }

    #[test]
    fn a_path_is_no_id() {
        for text in ["", "../../../../../etc", "270102-065511-k/f9", "270102-065511-k3f9/"] {
            assert!(SessionId::try_from(text.to_owned()).is_err(), "{text}");
        }
    }
}
