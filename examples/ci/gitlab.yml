# Add to .gitlab-ci.yml, and set the variable AGENTREGRESS_REPOSITORY to the git URL of AgentRegress.
agent-tests:
  image: python:3.12
  script:
    - pip install "git+$AGENTREGRESS_REPOSITORY" -r requirements.txt
    - agentregress test --agent-cmd "python agent.py" --gate sequential --junit junit.xml --html report.html
  artifacts:
    when: always
    paths: [report.html]
    reports:
      junit: junit.xml
