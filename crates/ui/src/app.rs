//! What the server keeps between requests.

use std::collections::VecDeque;
use std::sync::Arc;

use belljar_record::Store;
use belljar_sys::Dirs;
use belljar_sys::sync::Shared;

use serde::Serialize;
use tempfile::TempPath;

use crate::case::Cases;
use crate::catalog::Catalog;

const NOTICES_KEPT: usize = 32;

pub struct App {
    pub dirs: Dirs,
    pub store: Store,
    pub token: String,
    pub port: u16,
    pub catalog: Arc<Catalog>,
    pub cases: Arc<Cases>,
    /// The file through which a browser is given the token.
    pub doorway: Shared<Option<TempPath>>,
    notices: Shared<VecDeque<(u64, Notice)>>,
}

/// How an action went.
#[derive(Clone, Serialize)]
pub struct Notice {
    pub ok: bool,
    pub message: String,
}

impl App {
    pub fn new(dirs: Dirs, token: String, port: u16) -> Self {
        let store = Store::new(&dirs.state);
        let (cases, doorway, notices): (Arc<Cases>, _, _) = Default::default();
        let catalog = Catalog::new(&store, cases.clone());
        Self { catalog, dirs, store, token, port, cases, doorway, notices }
    }

    pub fn base(&self) -> String {
        format!("/{}", self.token)
    }

    pub fn visited(&self) {
        self.doorway.lock().take();
    }

    /// An address carries only the number, so that no link can put words on a page.
    pub fn post_notice(&self, notice: Notice) -> u64 {
        let mut notices = self.notices.lock();
        let number = notices.front().map_or(1, |(number, _)| number + 1);
        notices.truncate(NOTICES_KEPT);
        notices.push_front((number, notice));
        number
    }

    /// Each is shown once.
    pub fn take_notice(&self, number: u64) -> Option<Notice> {
        let mut notices = self.notices.lock();
        let (_, notice) = notices.iter_mut().find(|(its, _)| *its == number)?;
        let message = std::mem::take(&mut notice.message);
        (!message.is_empty()).then_some(Notice { message, ok: notice.ok })
    }
}
