# The default branch stores its runs in a collector, and a merge request is compared with the newest.
# Set KILN_COLLECTOR and KILN_TOKEN in the project's CI/CD variables.
.profile:
  image: $PROFILE_IMAGE # your test image, with kiln and kiln-agent
  tags: [privileged] # a runner that allows BPF
  artifacts:
    when: always
    paths: [profiles]

store-profile:
  extends: .profile
  rules:
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
  script:
    - kiln ci run --repeat 5 --upload --out-dir profiles/new -- pytest

compare-profile:
  extends: .profile
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  script:
    - kiln ci run --repeat 5 --upload --out-dir profiles/new -- pytest
    - >
      kiln ci compare "{service=\"$CI_PROJECT_NAME-ci\", branch=\"$CI_DEFAULT_BRANCH\"}" profiles/new
      --ignore-total --out profiles/summary.md --out profiles/diff.html
