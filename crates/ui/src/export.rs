//! A session as a download.

use std::fs::File;
use std::io::{self, BufWriter, Read, Seek, Write};

use axum::body::Body;
use axum::http::header::{CONTENT_DISPOSITION, CONTENT_TYPE};
use axum::response::{IntoResponse, Response};
use belljar_event::UserAction;
use belljar_export::{Destination, Export, Format};
use belljar_reading::{opinion, text};
use belljar_sys::Dirs;
use belljar_sys::files::AtPath;

use crate::actions::choice;
use crate::case::Case;
use crate::visit::Visit;

type Writer = fn(&Case, &Dirs, &mut BufWriter<&File>) -> anyhow::Result<()>;

#[derive(Clone, Copy)]
pub struct Form {
    pub name: &'static str,
    pub title: &'static str,
    extension: &'static str,
    write: Writer,
}

pub const FORMS: [Form; 5] = [
    Form { name: "html", title: "Report, as one web page", extension: "html", write: html },
    Form { name: "markdown", title: "Report in Markdown", extension: "md", write: markdown },
    Form { name: "json", title: "Report in JSON", extension: "json", write: json },
    Form { name: "ocsf", title: "Events and findings in OCSF", extension: "jsonl", write: ocsf },
    Form { name: "forensic", title: "Signed forensic archive", extension: "tar", write: forensic },
];

/// Through an unnamed file, since a long session does not fit in memory.
pub fn download(visit: &Visit) -> anyhow::Result<Response> {
    let form = choice(visit, "as", FORMS.map(|form| (form.name, form)))?;
    let (case, dirs) = (visit.case()?, &visit.app.dirs);
    let mut file = tempfile::tempfile_in(&dirs.state).at("write in", &dirs.state)?;
    let mut out = BufWriter::new(&file);
    (form.write)(&case, dirs, &mut out)?;
    out.into_inner().map_err(io::IntoInnerError::into_error)?;
    file.rewind()?;
    opinion::record(&case.session, &UserAction::Export { form: form.name.to_owned() })?;

    let chunks = std::iter::from_fn(move || {
        let mut chunk = Vec::new();
        let read = (&file).take(64 << 10).read_to_end(&mut chunk);
        read.map(|size| (size > 0).then_some(chunk)).transpose()
    });
    let name = format!("attachment; filename=belljar-{}.{}", case.session.id(), form.extension);
    let headers = [(CONTENT_TYPE, "application/octet-stream"), (CONTENT_DISPOSITION, &name)];
    Ok((headers, Body::from_stream(futures_util::stream::iter(chunks))).into_response())
}

fn html(case: &Case, dirs: &Dirs, out: &mut BufWriter<&File>) -> anyhow::Result<()> {
    Ok(out.write_all(crate::report::render(case, dirs)?.as_bytes())?)
}

fn markdown(case: &Case, _: &Dirs, out: &mut BufWriter<&File>) -> anyhow::Result<()> {
    Ok(case.reading.in_full().write_markdown(out)?)
}

fn json(case: &Case, _: &Dirs, out: &mut BufWriter<&File>) -> anyhow::Result<()> {
    Ok(text::json_line(out, &case.reading)?)
}

fn ocsf(case: &Case, _: &Dirs, out: &mut BufWriter<&File>) -> anyhow::Result<()> {
    let export = Export {
        session: Some(case.session.id().clone()),
        format: Format::Ocsf,
        to: Destination::Stdout,
        device: None,
        again: true,
    };
    let mut print = |lines: &str| lines.lines().try_for_each(|line| text::json_text(out, line));
    let unreadable = export.run(case.session.store(), &mut print)?.unreadable;
    unreadable.into_iter().next().map_or(Ok(()), |error| Err(error.into()))
}

fn forensic(case: &Case, _: &Dirs, out: &mut BufWriter<&File>) -> anyhow::Result<()> {
    case.reading.bundle(&case.session, out)
}
