from django.db import transaction
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from cron_app import jobs
from cron_app.api.serializers import JobChange, JobSerializer, NewJob, RunSerializer
from cron_app.models import Job
from cron_app.origins import SEND_ORIGIN, resolve_origin
from cron_app.runs.firing import run_now
from sessions_app.agents import require_agent
from sessions_app.api.base import TenantView
from sessions_app.api.lookups import get_or_404
from sessions_app.api.paging import PageQuery, page
from sessions_app.models.agent import DEFAULT_AGENT
from sessions_app.validation import Choice


class JobQuery(PageQuery):
    state = Choice(Job.State.values, required=False)


def _get_job(job_id: str) -> Job:
    return get_or_404(Job.objects.all(), job_id)


def _actor(request: Request) -> str:
    return f"API key {request.auth}"


class Jobs(TenantView):
    def get(self, request: Request) -> Response:
        query, every_job = JobQuery.of(request), Job.objects.select_related("agent", "chat__agent")
        matching = every_job.filter(state=query["state"]) if "state" in query else every_job
        return page(matching, query, JobSerializer, cursors=every_job)

    def post(self, request: Request) -> Response:
        body, job = NewJob.read(self.json_body()), Job(tenant=self.tenant, created_by=_actor(request))
        with transaction.atomic():
            origin = resolve_origin(self.tenant, body)
            if origin is None:
                job.agent = require_agent(self.tenant, body.get("agent", DEFAULT_AGENT))
            return Response(JobSerializer(jobs.create_job(job, body, origin)).data, status=201)


class JobDetail(TenantView):
    def get(self, request: Request, job_id: str) -> Response:
        return Response(JobSerializer(_get_job(job_id)).data)

    def patch(self, request: Request, job_id: str) -> Response:
        job, body = _get_job(job_id), JobChange.read(self.json_body())
        # In a transaction of its own, since the change must lock two chats in their order.
        origin = resolve_origin(self.tenant, body)
        if origin is None and "session_id" in body:
            raise serializers.ValidationError({"session_id": f"That session has no chat. {SEND_ORIGIN}"})
        return Response(JobSerializer(jobs.change_job(job.pk, body, origin)).data)

    def delete(self, request: Request, job_id: str) -> Response:
        jobs.cancel_job(_get_job(job_id).pk, _actor(request))
        return Response(status=204)


class Pause(TenantView):
    def post(self, request: Request, job_id: str) -> Response:
        return Response(JobSerializer(jobs.pause_job(_get_job(job_id).pk, _actor(request))).data)


class Resume(TenantView):
    def post(self, request: Request, job_id: str) -> Response:
        return Response(JobSerializer(jobs.resume_job(_get_job(job_id).pk, _actor(request))).data)


class RunNow(TenantView):
    def post(self, request: Request, job_id: str) -> Response:
        return Response(RunSerializer(run_now(_get_job(job_id).pk, _actor(request))).data, status=202)


class Runs(TenantView):
    def get(self, request: Request, job_id: str) -> Response:
        return page(_get_job(job_id).runs.select_related("turn"), PageQuery.of(request), RunSerializer)
