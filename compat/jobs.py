from mdat.runs.trials import Job as Job
from mdat.runs.trials import complete_jobs as complete_jobs
