FROM python:3.11-slim

ENV PYTHONUNBUFFERED=1 THROUGHLINE_HOME=/data
WORKDIR /app

COPY requirements.txt .
COPY .ci/requirements.txt .ci/
# With the voice extra, which cannot be added to a running container.
RUN pip install --no-cache-dir -r requirements.txt -c .ci/requirements.txt av silk-python

COPY . .
# The image has no git history, so it knows its version only if it is told: see docs/upgrading.md.
ARG VERSION=""
RUN echo "$VERSION" > VERSION
# The user cannot write to /app, so each process would compile it again. A new volume takes the owner of /data.
RUN python -m compileall -q . \
    && useradd --uid 10001 --create-home throughline \
    && install -d -o throughline -g throughline -m 700 /data

USER 10001
VOLUME /data
EXPOSE 8000
ENTRYPOINT ["python", "manage.py"]
CMD ["serve", "--host", "0.0.0.0"]
