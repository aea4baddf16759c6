//! Between a judgement that would deny and the denial: everything that might prove it wrong gets its chance.
//!
//! 1. Watches with long terms are renewed. Events get 250 ms to arrive, and the object is judged again as they do.
//! 2. The Namespace is read live, with its quotas and LimitRanges if the fault rests on them.
//! 3. A workload's pod is created as a dry run, even if an earlier one showed the fault: admission has caught up by now.
//! 4. A release that selects a label which nothing has is asked whether it may bring a NodePool.
//! 5. The view must be current.
//!
//! A step that fails or runs out of time turns the denial into `unknown`.

use std::{sync::Arc, time::Duration};

use tokio::time::{sleep, timeout_at};

use super::{Live, Webhook, validate::Case};
use crate::{
    core::{
        cluster::NamespaceState,
        finding::{Doubt, Verdict},
        judge::Judgement,
        object::Kind,
    },
    faults::Cause,
    live::Standing,
};

/// Under load, an event has trailed its write by 88 ms at most.
const EVENT_LAG: Duration = Duration::from_millis(250);
const RECHECK: Duration = Duration::from_millis(25);

const BROKEN: &str = "a watch is broken or behind";

impl Webhook {
    pub(super) async fn confirm(
        &self,
        live: &Live,
        case: &mut Case<'_>,
        judgement: &mut Option<Judgement>,
    ) {
        let deadline = case.arrived + self.limits.deadline;
        let refreshed = timeout_at(deadline, self.refresh(live, case, judgement)).await;
        let Some(judgement) = judgement.as_mut().filter(|judgement| judgement.denied) else {
            return;
        };
        match refreshed {
            Ok(Ok(())) => {
                self.try_pod(live, case, judgement).await;
                let asking = self.allow_for_pool_to_come(live, case, judgement);
                if timeout_at(deadline, asking).await.is_err() {
                    judgement.doubt(Doubt::Deadline);
                }
                self.weigh_view(live, judgement);
            }
            Ok(Err(why)) => self.withhold(judgement, why),
            Err(_) => {
                self.faults
                    .report(Cause::Deadline, "the API server is slow to answer");
                judgement.doubt(Doubt::Deadline);
            }
        }
    }

    /// Judges again with all that was written before the review arrived, or says why it cannot.
    async fn refresh(
        &self,
        live: &Live,
        case: &mut Case<'_>,
        judgement: &mut Option<Judgement>,
    ) -> Result<(), &'static str> {
        let Some(found) = liftable(judgement.as_ref()) else {
            return Ok(());
        };
        let with_pods = rests_on_pods(found);
        if live.watches.standing(with_pods) == Standing::Stale {
            return Err(BROKEN);
        }
        let mut seen = live.watches.changes();
        live.watches.renew(case.arrived).await;
        while case.arrived.elapsed() < EVENT_LAG
            || live.watches.standing(with_pods) == Standing::Renewing
        {
            sleep(RECHECK).await;
            let changes = live.watches.changes();
            if changes != seen {
                (seen, *judgement) = (changes, self.judge(case));
            }
            if liftable(judgement.as_ref()).is_none() {
                return Ok(());
            }
        }
        if let Some(found) = judgement {
            let state = self.read_namespace(live, case, found).await;
            case.namespace = Some(state.ok_or("the namespace cannot be read")?);
        }
        *judgement = self.judge(case);
        Ok(())
    }

    async fn read_namespace(
        &self,
        live: &Live,
        case: &Case<'_>,
        judgement: &Judgement,
    ) -> Option<Arc<NamespaceState>> {
        let state = case
            .view(&self.cluster.read(), &self.settings)
            .namespace
            .clone();
        let kinds = judgement.decisive_kinds(&state);
        live.reads
            .namespace(&case.review.namespace, state, &kinds, case.arrived)
            .await
    }

    /// Withdraws a denial, or a `never` that is only warned about, if the model is not fit to prove it.
    pub(super) fn weigh_view(&self, live: &Live, judgement: &mut Judgement) {
        if !is_grave(judgement) || !judgement.depends_on_cluster() {
            return;
        }
        if live.watches.standing(rests_on_pods(judgement)) == Standing::Stale {
            self.withhold(judgement, BROKEN);
        }
    }

    fn withhold(&self, judgement: &mut Judgement, why: &str) {
        self.faults.report(Cause::StaleView, why);
        judgement.doubt(Doubt::StaleView);
    }
}

/// The judgement, if it is a denial that a fresher view could lift.
fn liftable(judgement: Option<&Judgement>) -> Option<&Judgement> {
    judgement.filter(|judgement| judgement.denied && judgement.depends_on_cluster())
}

fn is_grave(judgement: &Judgement) -> bool {
    judgement.denied || judgement.verdict == Verdict::Never
}

/// A `never` holds with every node empty. Strict denials and stranded namespaces depend on what is running.
fn rests_on_pods(judgement: &Judgement) -> bool {
    judgement.verdict != Verdict::Never || judgement.kind == Kind::Namespace
}
