from django.db import transaction
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from cron_app import jobs
from cron_app.api.serializers import CreatedJobSerializer, JobChange, JobSerializer, NewJob, RunSerializer
from cron_app.models import Job
from cron_app.origins import SEND_ORIGIN, resolve_origin
from cron_app.runs.firing import run_now
from sessions_app.api.common.base import TenantView
from sessions_app.api.common.lists import By, Filters, PageQuery, page
from sessions_app.api.common.lookups import get_or_404
from sessions_app.api.common.operations import operation, page_of
from sessions_app.core.validation import Choice, Word
from sessions_app.models.agent import DEFAULT_AGENT
from sessions_app.rules.permissions import Scope
from sessions_app.tenants.agents import require_agent


class JobFilters(Filters):
    state = By(Choice(Job.State.values))
    agent = By(Word(), "agent__slug")
    chat_id = By(serializers.CharField())


def _get_job(job_id: str) -> Job:
    return get_or_404(Job.objects.all(), job_id)


def _actor(request: Request) -> str:
    return f"API key {request.auth}"


class Jobs(TenantView):
    @operation("List jobs", Scope.JOBS_READ, query=JobFilters.query(), returns=page_of(JobSerializer))
    def get(self, request: Request) -> Response:
        return JobFilters.list(request, Job.objects.select_related("agent", "chat__agent"), JobSerializer)

    @operation("Create a job", Scope.JOBS_WRITE, body=NewJob, returns=CreatedJobSerializer, statuses=(201,))
    def post(self, request: Request) -> Response:
        body, job = NewJob.read(self.json_body()), Job(tenant=self.tenant, created_by=_actor(request))
        with transaction.atomic():
            origin = resolve_origin(self.tenant, body)
            if origin is None:
                job.agent = require_agent(self.tenant, body.get("agent", DEFAULT_AGENT))
            job = jobs.create_job(job, body, origin)
        return Response(CreatedJobSerializer(job).data, status=201)


class JobDetail(TenantView):
    @operation("Get a job", Scope.JOBS_READ, returns=JobSerializer)
    def get(self, request: Request, job_id: str) -> Response:
        return Response(JobSerializer(_get_job(job_id)).data)

    @operation("Change a job", Scope.JOBS_WRITE, body=JobChange, returns=JobSerializer)
    def patch(self, request: Request, job_id: str) -> Response:
        job, body = _get_job(job_id), JobChange.read(self.json_body())
        # In a transaction of its own, since the change must lock two chats in their order.
        origin = resolve_origin(self.tenant, body)
        if origin is None and "session_id" in body:
            raise serializers.ValidationError({"session_id": f"That session has no chat. {SEND_ORIGIN}"})
        return Response(JobSerializer(jobs.change_job(job.pk, body, origin)).data)

    @operation("Cancel a job", Scope.JOBS_WRITE, statuses=(204,))
    def delete(self, request: Request, job_id: str) -> Response:
        jobs.cancel_job(_get_job(job_id).pk, _actor(request))
        return Response(status=204)


class Pause(TenantView):
    @operation("Pause a job", Scope.JOBS_WRITE, returns=JobSerializer)
    def post(self, request: Request, job_id: str) -> Response:
        return Response(JobSerializer(jobs.pause_job(_get_job(job_id).pk, _actor(request))).data)


class Resume(TenantView):
    @operation("Resume a job", Scope.JOBS_WRITE, returns=JobSerializer)
    def post(self, request: Request, job_id: str) -> Response:
        return Response(JobSerializer(jobs.resume_job(_get_job(job_id).pk, _actor(request))).data)


class RunNow(TenantView):
    @operation("Run a job now", Scope.JOBS_WRITE, returns=RunSerializer, statuses=(202,))
    def post(self, request: Request, job_id: str) -> Response:
        return Response(RunSerializer(run_now(_get_job(job_id).pk, _actor(request))).data, status=202)


class Runs(TenantView):
    @operation("List a job's runs", Scope.JOBS_READ, query=PageQuery, returns=page_of(RunSerializer))
    def get(self, request: Request, job_id: str) -> Response:
        return page(_get_job(job_id).runs.select_related("turn"), PageQuery.of(request), RunSerializer)
