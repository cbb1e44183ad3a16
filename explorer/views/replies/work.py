"""The user's work that belongs to the open trace and not to a page: running jobs, forms and drafts."""

from explorer.protocol.editing import FollowJobs, GetDrafts, KeepDraft
from explorer.protocol.messages import Done
from explorer.views.session import Session, handles
from explorer.worker import Monitor

LOOK_SECONDS = 0.1


@handles
def follow_jobs(session: Session, request: FollowJobs, monitor: Monitor) -> Done:
    for job in list(session.jobs):
        said = None
        while not job.ended.wait(LOOK_SECONDS):
            if monitor.cancelled.is_set():
                job.cancelled.set()
            if said != job.progress:
                monitor.progress(said := job.progress)
        if job.error:
            raise job.error
    return Done()


@handles
def keep_draft(session: Session, request: KeepDraft, _: Monitor) -> Done:
    if request.text is None:
        session.drafts.pop(request.key, None)
    else:
        session.drafts[request.key] = request.text
    return Done()


@handles
def drafts(session: Session, request: GetDrafts, _: Monitor) -> dict[str, str]:
    return session.drafts
