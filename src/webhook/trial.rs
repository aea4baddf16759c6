//! When a review makes a trial pod, how long it waits for one, and how many may run at once.

use std::time::Duration;

use serde_json::Value;
use tokio::{
    sync::Semaphore,
    time::{Instant, timeout, timeout_at},
};

use super::{Live, Webhook, metrics::TrialResult, validate::Case};
use crate::{
    core::{
        finding::{Code, Doubt, Verdict},
        judge::{self, Evidence, Judgement, Trial},
        object::{Object, annotation},
        pod::Stored,
    },
    faults::Cause,
    live::{ApiServer, trial_pod},
};

/// How long a workload in which the model found no fault waits for its trial.
const BRIEF: Duration = Duration::from_millis(300);

pub struct Trials {
    api: ApiServer,
    /// Trials of faults have turns of their own, so that a flood of healthy workloads costs no denial.
    of_faults: Semaphore,
    of_the_rest: Semaphore,
}

impl Trials {
    pub fn new(api: ApiServer) -> Self {
        Self {
            api,
            of_faults: Semaphore::new(16),
            of_the_rest: Semaphore::new(16),
        }
    }
}

impl Webhook {
    /// Tries a workload that has a fault or a new template, and judges it again with what that shows.
    pub(super) async fn try_pod(
        &self,
        live: &Live,
        case: &mut Case<'_>,
        judgement: &mut Judgement,
    ) {
        let Some(trials) = &live.trials else { return };
        let is_new = case.has_new_template();
        let has_fault = judgement.needs_trial();
        // A Pod under review has been through admission itself.
        if !judgement.kind.is_workload() || !judgement.can_be_tried() || !(has_fault || is_new) {
            return;
        }
        let template = || case.whole();
        let trial = if has_fault {
            self.run_in_full(trials, case, case.object, template).await
        } else {
            self.run_briefly(trials, case, template).await
        };
        let is_answered = trial.is_answered();
        // The first trial showed a fault, and silence is no reason to keep quiet about it.
        if !is_answered && case.evidence.is_some() {
            self.metrics.count_trial(TrialResult::Unanswered);
            return judgement.doubt(Doubt::TrialUnanswered);
        }
        let previous = if is_new {
            case.evidence.take().and_then(|evidence| evidence.previous)
        } else {
            Some(trial.clone())
        };
        case.evidence = Some(Box::new(Evidence { trial, previous }));
        let Some(settled) = self.judge_with_previous(trials, case).await else {
            return;
        };
        self.metrics.count_trial(if is_answered {
            result(judgement, &settled)
        } else {
            TrialResult::Unanswered
        });
        *judgement = settled;
    }

    /// An update is denied only for what its old template would not get as well, so that is tried too.
    async fn judge_with_previous(&self, trials: &Trials, case: &mut Case<'_>) -> Option<Judgement> {
        let judgement = self.judge(case)?;
        if !judgement.rests_on_trial() || case.evidence.as_ref()?.previous.is_some() {
            return Some(judgement);
        }
        let Some(old) = case.review.old.as_ref().and_then(Stored::object) else {
            return Some(judgement);
        };
        let previous = self
            .run_in_full(trials, case, old, || case.whole_old())
            .await;
        case.evidence.as_mut()?.previous = Some(previous);
        self.judge(case)
    }

    async fn run_in_full(
        &self,
        trials: &Trials,
        case: &Case<'_>,
        object: &Object,
        whole: impl FnOnce() -> Option<Value>,
    ) -> Trial {
        let run = async {
            let _turn = trials.of_faults.acquire().await.ok()?;
            let tried = trials
                .api
                .try_pod(
                    &case.review.namespace,
                    self.pod_of(object, &whole()?, case)?,
                )
                .await;
            tried
                .inspect_err(|error| self.faults.report(Cause::LiveRead, error))
                .ok()
        };
        let trial = timeout_at(case.arrived + self.limits.deadline, run).await;
        trial.ok().flatten().unwrap_or_default()
    }

    /// Silence, overload and errors all leave the trial unanswered, which admits the workload without a word.
    async fn run_briefly(
        &self,
        trials: &Trials,
        case: &Case<'_>,
        whole: impl FnOnce() -> Option<Value>,
    ) -> Trial {
        let run = async {
            // A trial that began any later would load the API server, and then be given up.
            let _turn = timeout(BRIEF / 2, trials.of_the_rest.acquire())
                .await
                .ok()?
                .ok()?;
            let pod = self.pod_of(case.object, &whole()?, case)?;
            trials.api.try_pod(&case.review.namespace, pod).await.ok()
        };
        let deadline = (Instant::now() + BRIEF).min(case.arrived + self.limits.deadline);
        timeout_at(deadline, run)
            .await
            .ok()
            .flatten()
            .unwrap_or_default()
    }

    fn pod_of(&self, object: &Object, whole: &Value, case: &Case) -> Option<Value> {
        let (node, digest) = {
            let cluster = self.cluster.read();
            let view = case.view(&cluster, &self.settings);
            (
                judge::daemon_node(object, view),
                view.namespace.policy.digest(view.settings),
            )
        };
        let mut pod = trial_pod(object.kind(), whole, node.as_deref())?;
        pod["metadata"]["annotations"][annotation::TRIAL] = digest.into();
        Some(pod)
    }
}

fn result(before: &Judgement, after: &Judgement) -> TrialResult {
    if !before.needs_trial() {
        return if after.verdict > before.verdict {
            TrialResult::Found
        } else {
            TrialResult::Passed
        };
    }
    if after.denied || after.verdict == Verdict::Never {
        return TrialResult::Confirmed;
    }
    if after.has(Code::TrialInconclusive) {
        TrialResult::Refused
    } else {
        TrialResult::Overturned
    }
}
