_version: 2
sentinel.during_job:
  en: "%{gate}: %{paths} changed while a background job ran (%{jobs}). An edit of yours in that time would look the same."
  zh: "%{gate}：%{paths} 在后台任务（%{jobs}）运行期间被改动。你在此期间的编辑无法与之区分。"
sentinel.between_turns:
  en: "%{gate}: %{paths} changed between turns, while a background job ran (%{jobs}). It may be your edit, so it stays."
  zh: "%{gate}：%{paths} 在两轮之间、后台任务（%{jobs}）运行期间被改动。这可能是你的编辑，因此予以保留。"
