_version: 2
hazard:
  folder:
    en: "   in %{folder}"
    zh: "   目录：%{folder}"
  elsewhere:
    en: "   on another machine or in a container"
    zh: "   在另一台机器或容器中"
  via:
    en: "   through %{programs}"
    zh: "   经由：%{programs}"
  writes:
    en: "   writes %{path}"
    zh: "   写入：%{path}"
  loses:
    en: "   could destroy %{what} [%{family}]"
    zh: "   可能销毁：%{what} [%{family}]"
  rule:
    en: "   rule: %{rule}"
    zh: "   规则：%{rule}"
  instead:
    en: "   instead: %{text}"
    zh: "   替代做法：%{text}"
  guessed:
    en: "This is not valid shell, so it was only split into commands."
    zh: "这不是有效的 shell 语法，因此只按命令做了拆分。"
  passes:
    en: "No hazard: it would pass."
    zh: "没有危险：会放行。"
  held:
    en: "Hazard: it needs a person's approval, or %{flag}"
    zh: "危险：需要有人批准，或使用 %{flag}"
  advised:
    en: "Hazard: it would run with a warning, because hazard-guard is set to advise."
    zh: "危险：hazard-guard 设为 advise，因此会执行并给出警告。"
  "off":
    en: "Hazard: it would run, because hazard-guard is off."
    zh: "危险：hazard-guard 已关闭，因此会执行。"
  project:
    en: "the project"
    zh: "项目"
  notice:
    en: "hazard-guard: %{loss}. Instead: %{instead}"
    zh: "hazard-guard：%{loss}。替代做法：%{instead}"
  sentence:
    en: "%{command} could destroy %{what}"
    zh: "%{command} 可能销毁：%{what}"
  this_command:
    en: "this command"
    zh: "此命令"
  whole_command:
    en: "--allow and the whole command"
    zh: "--allow 加上完整的命令"
  loss:
    unknown:
      en: "whatever %{name} turns out to be"
      zh: "%{name} 最终指向的任何内容"
    everything:
      en: "everything in %{name}"
      zh: "%{name} 中的全部内容"
    remote:
      en: "%{name} on another machine or in a container"
      zh: "另一台机器或容器中的 %{name}"
    outside:
      en: "%{name}, outside the project"
      zh: "项目之外的 %{name}"
    project:
      en: "the project, with its history"
      zh: "整个项目及其历史"
    history:
      en: "the repository's history"
      zh: "仓库的历史"
    state:
      en: "the repository's state"
      zh: "仓库的状态"
    path:
      en: "%{name}"
      zh: "路径 %{name}"
    others:
      en: "whatever else is in %{name}"
      zh: "%{name} 中的其他所有内容"
    namesakes:
      en: "files of the same names in %{name}"
      zh: "%{name} 中的同名文件"
    device:
      en: "all that is on %{name}"
      zh: "%{name} 上的全部内容"
    content:
      en: "the content of %{name}"
      zh: "%{name} 的内容"
    content_outside:
      en: "the content of %{name}, outside the project"
      zh: "项目之外的 %{name} 的内容"
    access:
      en: "the owner or mode of everything in %{name}"
      zh: "%{name} 中所有文件的属主或权限"
    changes:
      en: "uncommitted changes in %{name}"
      zh: "%{name} 中未提交的改动"
    untracked:
      en: "untracked files in %{name}"
      zh: "%{name} 中未跟踪的文件"
    work:
      en: "uncommitted work in %{name}"
      zh: "%{name} 中未提交的工作"
    more_work:
      en: "uncommitted work in %{name} and %{more} more"
      zh: "%{name} 及另外 %{more} 个文件中未提交的工作"
    anything:
      en: "anything: it nests or expands too far to be judged"
      zh: "任何内容：命令嵌套或展开过多，无法判断"
    jobs:
      en: "the user's scheduled jobs"
      zh: "用户的定时任务"
    store:
      en: "a table, collection or database"
      zh: "表、集合或数据库"
    dropped:
      en: "the %{name} that it drops"
      zh: "被删除的 %{name}"
    dependents:
      en: "the columns and tables that depend on the %{name}"
      zh: "依赖该 %{name} 的列和表"
    rows:
      en: "every row of a table"
      zh: "表中的所有行"
    values:
      en: "a column's values in every row"
      zh: "某一列在所有行中的值"
    column:
      en: "a column or a partition"
      zh: "一列或一个分区"
    nodes:
      en: "every matching node"
      zh: "所有匹配的节点"
    data:
      en: "stored data"
      zh: "已存储的数据"
  safer:
    remove:
      en: "Delete only what you made yourself, by name."
      zh: "只按名称删除你自己创建的内容。"
    write:
      en: "Append with `>>`, or write a new file in the project or under /tmp."
      zh: "用 `>>` 追加，或在项目中或 /tmp 下写入新文件。"
    mirror:
      en: "Leave out `--delete`, or see what would go with `--dry-run`."
      zh: "去掉 `--delete`，或用 `--dry-run` 查看会删除什么。"
    copy:
      en: "Copy into a new folder, or keep what is there with `cp -n`."
      zh: "复制到新目录，或用 `cp -n` 保留已有文件。"
    image:
      en: "Write to an image file under /tmp."
      zh: "写入 /tmp 下的镜像文件。"
    access:
      en: "Change only the files that need it."
      zh: "只修改确实需要修改的文件。"
    stash:
      en: "Set it aside with `git stash push --include-untracked`, or name only files that you changed."
      zh: "先用 `git stash push --include-untracked` 储藏，或只指定你自己改过的文件。"
    split:
      en: "Split it into simpler commands."
      zh: "拆分成更简单的命令。"
    jobs:
      en: "Add to them: `(crontab -l; echo JOB) | crontab -`."
      zh: "改为追加：`(crontab -l; echo JOB) | crontab -`。"
    rows:
      en: "Change only the rows that you mean, or work on a copy of the data."
      zh: "只修改确实要改的行，或在数据副本上操作。"
    ask:
      en: "Ask the user."
      zh: "询问用户。"
