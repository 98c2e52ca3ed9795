//! Plain words with which a message says when it wants to be heard.

use services::Course;

/// These count only as a whole clause: "stop the server" is a task.
const HALTS: &str = "stop|stop it|stop that|stop now|wait|hold on|hang on|abort|cancel|cancel that\
    |停|停下|停下来|停止|停一下|先停|先停一下|等等|等一下|住手|取消\
    |стоп|стой|стойте|остановись|остановитесь|подожди|подождите|погоди|отмена|хватит";

/// So do these: "after this change it fails" is about the work under way.
const LATER: &str = "after that|after this|next task|for later|после этого|следующая задача";

/// With one of these next, 后 starts a word such as "back end", and does not mean "after".
const AFTER_HOU: [char; 5] = ['端', '台', '面', '续', '缀'];

/// These open a message.
const DEFERRALS: &str = "afterwards|when you're done|when you are done\
    |when you finish|when done|when that's done|once you're done|once you are done|once that's done\
    |once that is done\
    |做完后|做完之后|做完以后|完成后|完成之后|结束后|等你做完|下一个任务\
    |когда закончишь|когда закончите|как закончишь";

const FILLERS: &str = "no|please|ok|okay|and|also|oh|不|不对|请|另外|нет|пожалуйста|и|а";

/// Only the opening is read.
const MAX_CHARS: usize = 200;

pub(super) fn course_of(message: &str) -> Option<Course> {
    let opening: String = message.trim().chars().take(MAX_CHARS).collect();
    let opening = opening.to_lowercase().replace('’', "'");
    let is_filler = |word: &str| FILLERS.split('|').any(|filler| filler == word);
    let mut clauses = opening.split(|c| ",.!?:;—\n，。！？：；".contains(c)).map(|clause| {
        let mut words: Vec<_> = clause.split_whitespace().filter(|it| !is_filler(it)).collect();
        words.dedup();
        words.join(" ")
    });
    let clause = clauses.find(|clause| !clause.is_empty())?;
    let opens = |cue: &str| {
        let goes_on = |c: char| c.is_lowercase() || (cue.ends_with('后') && AFTER_HOU.contains(&c));
        clause.strip_prefix(cue).is_some_and(|rest| !rest.starts_with(goes_on))
    };
    if HALTS.split('|').any(|cue| cue == clause) {
        Some(Course::Interrupt)
    } else {
        let is_later = LATER.split('|').any(|cue| cue == clause);
        (is_later || DEFERRALS.split('|').any(opens)).then_some(Course::Queue)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cue_counts_only_where_it_is_about_the_run() {
        let halts = [
            "STOP",
            "No, stop stop! Wrong file",
            "please wait",
            "Wait? No",
            "等一下，不对",
            "Стоп, не то",
        ];
        let later = [
            "When you’re done, add docs",
            "And after that, tag it",
            "做完后写文档",
            "Когда закончишь, обнови",
        ];
        let plain = [
            "Stop the server first",
            "Don't stop",
            "停止服务器",
            "After this change the tests fail",
            "После этого коммита всё сломалось",
            "结束后台进程",
            "完成后端的部分就行",
            "after thistle.rs, look",
            "Use tabs. Stop.",
            "",
        ];
        let expected =
            [(&halts[..], Some(Course::Interrupt)), (&later, Some(Course::Queue)), (&plain, None)];
        for (messages, course) in expected {
            messages.iter().for_each(|message| assert_eq!(course_of(message), course, "{message}"));
        }
    }
}
