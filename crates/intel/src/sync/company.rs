//! A company's own feed, which is read only once its minisign signature is verified.

use std::fs::File;
use std::io::{Read, Seek};

use belljar_event::Timestamp;
use belljar_policy::packages::CompanyFeed;
use belljar_sys::files::without_bom;
use minisign_verify::{PublicKey, Signature};

use super::Job;
use super::http::{Call, Failure};
use crate::documents;
use crate::formats::{Batch, Format};

pub(super) fn fetch(job: &mut Job, feed: &CompanyFeed) -> Result<(), Failure> {
    let CompanyFeed { name, url, key } = feed;
    let mut part = job.part("whole", &format!("{url} {key}"));
    let call = Call { etag: part.origin.etag.as_deref(), ..Call::get(url) };
    let Some(mut fetched) = job.http.download(call, name)? else { return Ok(()) };
    let (path, query) = url.split_at(url.find('?').unwrap_or(url.len()));
    let signature = job.http.bytes(Call::get(&format!("{path}.minisig{query}")))?;
    let comment = verify(&mut fetched.body, &signature, key).map_err(|why| {
        Failure::Other(format!("its signature does not verify with the pinned key: {why}"))
    })?;

    let mut batch = Batch::default();
    let mut read = |name: &str, bytes: &[u8]| batch.read(Format::CompanyOsv, name, bytes);
    documents::in_file(fetched.body, name, &mut read)?;
    // minisign signs the time unless it is given another comment. The records are signed too.
    let stamp = comment.split_whitespace().find_map(|word| word.strip_prefix("timestamp:"));
    let signed = (stamp.and_then(|seconds| Timestamp::from_second(seconds.parse().ok()?).ok()))
        .or_else(|| Timestamp::from_microsecond(batch.latest?).ok())
        .unwrap_or_default();
    if let Some(held) = part.old.as_ref().and_then(|old| old.origin.signed)
        && signed < held
    {
        return Err(Failure::Other(format!(
            "it is a rollback: it dates from {signed}, and the copy here from {held}"
        )));
    }
    (part.origin.signed, part.origin.etag) = (Some(signed), fetched.etag);
    job.replace(&mut part, batch)
}

/// Returns the signature's trusted comment.
fn verify(
    file: &mut File,
    signature: &[u8],
    key: &str,
) -> Result<String, Box<dyn std::error::Error>> {
    let signature = Signature::decode(str::from_utf8(without_bom(signature))?)?;
    let key = PublicKey::from_base64(key)?;
    let mut verifier = key.verify_stream(&signature)?;
    let mut buffer = vec![0; 1 << 16];
    while let length @ 1.. = file.read(&mut buffer)? {
        verifier.update(&buffer[..length]);
    }
    verifier.finalize()?;
    file.rewind()?;
    Ok(signature.trusted_comment().to_owned())
}
