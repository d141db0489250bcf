# Build the wheel first: python -m pip wheel --no-deps --wheel-dir dist .
FROM python:3.13-slim
RUN --mount=type=bind,source=dist,target=/dist \
    pip install --no-cache-dir --root-user-action=ignore /dist/moorage-*.whl
USER 65532:65532
ENTRYPOINT ["moorage"]
CMD ["serve"]
