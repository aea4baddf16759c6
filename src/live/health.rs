//! How far one kind's part of the model can be trusted.
//!
//! Silence on a watch says nothing: a healthy one can be quiet for minutes, and so is a dead connection.
//! So age counts from the last proof of completeness, which is a list, or a watch that ran its term and caught up.

use std::time::Duration;

use tokio::time::Instant;

/// A healthy feed's proof is up to two terms old. This much more is allowed for opening and ending its watches.
const SLACK: Duration = Duration::from_secs(6);

/// How long a renewed watch gets to deliver what happened since the last one ended.
const RENEWAL_GRACE: Duration = Duration::from_millis(50);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Standing {
    Current,
    /// One watch has ended, and the next has yet to deliver what happened in between.
    Renewing,
    Stale,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Link {
    /// Events may have been missed, and nothing has yet proved that they were made up for.
    #[default]
    Broken,
    Renewing,
    Open(Instant),
    /// The API server does not serve the kind.
    Absent,
    Forbidden,
}

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Health {
    pub link: Link,
    /// Everything written before this moment is in the model.
    pub confirmed: Option<Instant>,
}

impl Health {
    /// Whether the API server has answered for the kind since then, or there is no point in asking it.
    pub fn is_heard_since(&self, since: Instant) -> bool {
        match self.link {
            Link::Open(opened) => opened >= since,
            Link::Renewing | Link::Absent => self.confirmed >= Some(since),
            Link::Broken | Link::Forbidden => true,
        }
    }

    pub fn standing(&self, term: Duration, now: Instant) -> Standing {
        if self.confirmed.is_none_or(|at| now - at > 2 * term + SLACK) {
            return Standing::Stale;
        }
        match self.link {
            Link::Broken => Standing::Stale,
            Link::Renewing => Standing::Renewing,
            Link::Open(since) if now - since < RENEWAL_GRACE => Standing::Renewing,
            Link::Open(_) | Link::Absent | Link::Forbidden => Standing::Current,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_recently_confirmed_and_unbroken_feed_is_current() {
        let start = Instant::now();
        let at = |seconds| start + Duration::from_secs(seconds);
        for (link, confirmed, now, expected) in [
            (Link::Open(at(10)), Some(start), at(30), Standing::Current),
            (Link::Open(at(10)), Some(start), at(31), Standing::Stale),
            (Link::Open(at(10)), Some(start), at(10), Standing::Renewing),
            (Link::Open(start), None, at(1), Standing::Stale),
            (Link::Broken, Some(start), at(1), Standing::Stale),
            (Link::Absent, Some(start), at(1), Standing::Current),
            (Link::Absent, Some(start), at(31), Standing::Stale),
        ] {
            assert_eq!(
                Health { link, confirmed }.standing(Duration::from_secs(12), now),
                expected,
                "{link:?} at {now:?}"
            );
        }
    }
}
