"""How people might word each command, as `patterns`. A language model wrote these for the project."""

import re

from hrl_lang.worlds.keygate.players import amounts
from hrl_lang.worlds.keygate.players.grammar import TURNS, Intent, both_sides

NAMES = {
    "WORD": "\0",  # Becomes a made-up word, which teaches the listener to pass over words that it does not know.
    "HUE": "",
    "ROUGHLY": (
        "about|roughly|approximately|around|like|maybe|another|just|exactly|by|for|by about|say|at least||||||||||||||"
    ),
    "LITTLE": f"{amounts.LITTLE}|some|more|again",
    "MANNER": "some more|more|again|once more|slowly|quickly|gently|carefully|fast|now|a second time|a lot",
    "FAR": "MANNER|MANNER|as far as (you can|possible)|further|farther|all the way|a long way|||||",
    "DEGREES": " degrees| degrees| degree| deg|°|",
    "SHARPLY": "MANNER|MANNER|sharply|hard|in place|on the spot|||||",
    "HALF": (
        "ROUGHLY (180|180|one eighty|one-eighty|(a|one) hundred (and |)eighty)DEGREES"
        "|half( a| of a|) (turn|circle|rotation)|halfway round|halfway around"
    ),
    "THING": (
        "door|doorway|wall|room|hallway|hall|corridor|opening|entrance|exit|table|chair|desk|window|stairs|cone|crate"
        "|shelf|pillar|light|middle|center|end|line|rug|bench|plant|sign|path|far wall|open door|next room|WORD|WORD"
    ),
    "LANDMARK": (
        "(the|the|that|this) (first|second|next|nearest|big|WORD||||||||) THING"
        " ((on|to) (the|your) (left|right)|ahead|in front of you|over there||||||||)"
    ),
    "UNTIL": (
        "(to|towards|toward|up to|into|through|past|along|away from|closer to) LANDMARK"
        "|(until|till) (you|you're|you are) (reach|hit|see|get to|at|near|facing|can see) (the|a) THING"
        "|(until|till) i (say|tell you to) (stop|so)|so (i|we|you) can see (the THING|more|better)"
        "|to (face|see) the THING|from (here|there|the THING|where you are)|||||||||||||"
    ),
    "GO": (
        "move|move|move|go|go|walk|step|drive|head|run|proceed|continue|travel|roll|scoot|inch|creep|edge|shuffle"
        "|march|come|pull|push|press|crawl|shift|nudge|ease|stroll|jog|hurry|dash|get|keep (going|moving|walking)"
        "|carry on|(start|keep) (walking|moving|heading|driving)|moving|going|navigate|make your way|move yourself"
        "|bring yourself|WORD|WORD|"
    ),
    "AHEAD": (
        "forward|forward|forward|forwards|ahead|straight|straight ahead|straight on|straight forward|onward|onwards"
        "|fwd|right ahead|right on|dead ahead|directly ahead|to the front|in front( of you|)|frontwards"
        "|(this|that|the same) way|in the forward direction|forth|up|on"
        "|(the way|in the direction|where) (you're|you are) (facing|looking|pointing)"
    ),
    "REAR": (
        "back|back|back|backward|backwards|backwards|in reverse|to the rear|rearward|astern"
        "|in the (reverse|backward) direction|straight back|back up|behind|right back|bkwd|away"
    ),
    "TURN": (
        "turn|turn|turn|turn|turn|rotate|rotate|pivot|swivel|spin|swing|veer|bear|face|look|pan|twist|wheel|steer"
        "|angle|yaw|point|aim|orient|swerve|revolve|whirl|bank|curve|glance|turning|keep turning|start turning|WORD"
        "|WORD|(turn|rotate|point|angle|swing|shift|WORD) (yourself|your (body|view|gaze|head)|the camera)|WORD it"
        "|turn (back|around|round|in place)"
    ),
    "ADVANCE": "advance|proceed|continue|walk|keep (going|walking|moving)|(carry|press|go) on|(come|get|move) closer",
    "RETREAT": (
        "back (up|up|off|away|out|it up|on up)|back up|reverse|reverse|retreat|backtrack|backpedal|backup|withdraw"
        "|recede|retrace your steps|back yourself up|(fall|stand|draw|drop) back"
    ),
    "SLIDE": (
        "(step|slide|strafe|sidestep|side step|shuffle|scoot|shift|sidle|shimmy|dodge) (over |sideways ||)"
        "|(move|walk|go) (sideways|over|laterally)"
    ),
    "TOWARD": "(to|to|towards|toward|over to|round to) (the|your)|to|the|your||||",
    "IT": "it|it|it|that|this|the (key|object|thing|item|block)|your key|that (thing|one|key)",
    "LOAD": (
        "IT|IT|IT|(what|whatever|the thing|the key|the object) (you're|you are|youre|u r) (holding|carrying)"
        "|(what|whatever) (you have|you've got|you picked up|is in your hand)|the (key|thing) in your hand|everything"
    ),
    "THERE": "(right |)(here|there)|on the (floor|ground)|to the (floor|ground)|where you (are|stand)|gently|now|||||",
    "FOUND": "(over |)there|off the (floor|ground)|in front of you|for me|next to the THING|up ahead|you see|||||||||",
    "SENSOR": (
        "(the|the|the|that|) HUE (sensor|sensor|sensor|sensor|pad|pad|square|plate|pressure plate|tile|switch|mat"
        "|marker|panel|patch|(coloured|colored) (pad|square))"
        " (down there|over there|below|on the floor|ahead||||||||||)"
    ),
}


def _both_turns(pattern: str) -> dict[Intent, str]:
    left = {"SIDE": "left", "CLOCK": "(counter|anti)( |-||)clockwise|ccw", "NAUTICAL": "port", "HOURS": "9|nine"}
    right = {"SIDE": "right", "CLOCK": "clockwise|clock wise|cw", "NAUTICAL": "starboard", "HOURS": "3|three"}
    return {
        intent: re.sub("|".join(words), lambda name, words=words: words[name[0]], pattern)  # type: ignore[misc]
        for intent, words in zip(TURNS, (left, right), strict=True)
    }


PATTERNS = {
    Intent.WAIT: (
        "stop( moving| turning| walking| there| right there| now|)|wait( a (second|moment|minute)| here| there|)|halt"
        "|(stand|stay|keep|hold|remain) (still|put|there|where you are)|freeze|pause|hang on|stand by|whoa|do nothing"
        "|(don't|do not|dont) (move|go|turn)( forward| back| left| right| around||)|(don't|do not) (drop it|let go)"
        "|(that's|that is) (enough|good|far enough)|hello|hi|thanks|thank you|good job|never mind|"
    ),
    Intent.FORWARD: (
        "GO AHEAD FAR UNTIL|GO AHEAD FAR UNTIL|GO AHEAD FAR UNTIL|GO FAR AHEAD UNTIL|GO AHEAD|ADVANCE FAR"
        "|(move|go|walk|drive|head|proceed) (to|towards|through|into|down|up to) the THING( AHEAD| in front of you|)"
        "|(approach|enter) the THING|full (speed|steam) ahead|follow your nose|charge|advance FAR UNTIL"
    ),
    Intent.BACK: (
        "GO REAR FAR UNTIL|GO REAR FAR UNTIL|GO FAR REAR UNTIL|GO REAR|RETREAT FAR UNTIL|RETREAT FAR UNTIL"
        "|GO REAR FAR (without turning( around|)|but keep facing (forward|this way))|(put it in|hit) reverse"
    ),
    **both_sides(Intent.STEP_LEFT, Intent.STEP_RIGHT, "SLIDE TOWARD SIDE FAR"),
    **_both_turns(
        "TURN TOWARD SIDE SHARPLY UNTIL|TURN TOWARD SIDE SHARPLY|TURN SHARPLY TOWARD SIDE UNTIL|TURN TOWARD SIDE"
        "|(make|take|do|hang|give me|execute) a (sharp|hard|||) SIDE( turn| turn| rotation|||) UNTIL"
        "|(make|do) a turn TOWARD SIDE|(go|head|) TOWARD SIDE (turn|face|||) SHARPLY|(TURN|TURN|) (CLOCK) SHARPLY"
        "|(turn to|turn to face|face|look at|show me|check|see) (the THING|what's|what is) (on|to) (the|your) SIDE"
        "|TURN TOWARD (SIDE hand side|SIDE side|SIDE-hand side|SIDEward|SIDEwards|NAUTICAL|(HOURS) o'clock)"
    ),
    Intent.TURN_AROUND: (
        "(turn|turn|turn|spin|rotate|swing|flip|pivot|wheel|whip|swivel|whirl|twirl|WORD)"
        " (yourself|all the way|right|back|completely|fully||||||) (around|around|round|about)"
        " (HALF|in place|completely|please|||) UNTIL"
        "|(turn|turn|rotate|spin|pivot|swivel|flip|go|move|WORD|) (around|||) HALF"
        "|(turn|rotate) HALF (around||) UNTIL|turnaround"
        "|(about|volte)( |-)(face|turn)"
        "|(do|make|pull|execute|give me) (a|an)"
        " (180|one eighty|u-turn|u turn|uturn|u-ey|uey|half turn|about face|180 degree turn)"
        "|(face|look|turn|point|turn to face) (in |)the (other|opposite|reverse) (way|direction|side)"
        "|(face|look|turn) (backwards|backward|back|behind you|to the rear|to (6|six) o'clock|over your shoulder)"
        "|(face|turn to face|look|turn) (back |)(the way|where) (you|we) came( from|)|u-turn|turn your back"
        "|(show me|see|check|face) (what's|what is|the THING) behind you|reverse (your |)(direction|heading|course)"
    ),
    Intent.LOOK_AROUND: (
        "(look|glance|search|scout) (all |)around|(scan|search|survey|sweep|explore) the (room|area|place)"
        "|(have|take) a look around|(turn|spin|rotate|do a) (360|three sixty|a full circle)DEGREES"
        "|(look for|find|search for) (more|other|the other) keys"
    ),
    Intent.LOOK_UP: (
        "(look|glance|gaze|peer) (up|upwards|higher|at the (ceiling|sky)) LITTLE|(raise|lift) your (head|eyes)"
        "|(tilt|point|aim) (your head|the camera|your view) up|(chin|eyes) up"
    ),
    Intent.LOOK_DOWN: (
        "(look|glance|gaze|peer) (down|downwards|lower|at (the floor|the ground|your feet)) (LITTLE|)"
        "|lower your (head|eyes|gaze)|(tilt|point|aim) (your head|the camera|your view) down|eyes down"
    ),
    Intent.LOOK_AHEAD: (
        "look (ahead|straight|forward|level)|(level|straighten) (your head|the camera|your view)|eyes front"
    ),
    Intent.RAISE: (
        "(raise|lift|hoist|elevate) it (up|higher|) (LITTLE|)|hold IT (up|higher)|(raise|lift) your (hand|arm)"
    ),
    Intent.LOWER: "lower IT (LITTLE|)|hold IT (lower|low)|lower your (hand|arm)",
    Intent.EXTEND: "hold IT (out|further away|at arm's length)|(reach|stretch) (out|further)|extend (IT|your arm)",
    Intent.RETRACT: "(pull|bring|draw|hold) IT (in|closer|nearer|towards you)|(retract|pull in) your (arm|hand)",
    Intent.ROLL: "roll IT( over|)|flip IT( sideways| over)|turn it (over|upside down|on its side)",
    Intent.TILT: "(tilt|tip|lean|pitch) IT( up| back| forward|)",
    Intent.SPIN: "(spin|twist|rotate|twirl) IT",
    Intent.DROP: (
        "(drop|drop|drop|release|ditch|dump|discard|lose|leave|deposit|unhand|ungrab|toss|chuck|abandon|relinquish"
        "|unload|get rid of|let go of|stop (holding|carrying)) LOAD THERE"
        "|(drop|release|let go|let loose|put down) THERE"
        "|(put|put|set|lay|place|pop|plop|plonk|throw|drop|chuck|let|WORD) LOAD"
        " (down THERE|down|on the (floor|ground))|(put|set|lay) down LOAD THERE|let LOAD (go|fall|drop) THERE"
        "|(put|throw) LOAD (away|back|aside)|hands off"
        "|(open|empty|free|unclench|relax|release|loosen) (your|the) (hand|hands|grip|gripper|fingers|fist|claw)"
        "|(we|you|i) (don't|do not) (need|want) LOAD( anymore|)|(wrong (one|key)|not that one|oops), (drop it|let go)"
    ),
    Intent.LOOK_AT: "(look at|face|turn to|turn towards|turn to face|point at|aim at|stare at|show me|watch) KEY",
    Intent.GO_TO: (
        "(go|walk|move|head|run|drive|come) (over |up |)(to|towards|toward) KEY"
        "|(approach|stand (by|next to|near)|get (close to|near)) KEY"
    ),
    Intent.PICK_UP: (
        "(pick up|pick up|pick up|pickup|grab|grab|take|get|fetch|lift|lift up|collect|retrieve|snag|snatch|seize"
        "|grasp|grip|scoop up|hold|carry|acquire|obtain|nab|gather|pick|clutch|hoist|secure|procure|catch|choose"
        "|select|swipe|(get|take|grab) (hold|ahold) of|(bring|get|fetch|hand|give|pass) me|get your hands on|reach for"
        "|go for|WORD|(go|go and|go over and|find and|reach out and|bend down and|walk over and)"
        " (get|grab|pick up|take|fetch)) KEY FOUND|(pick|lift|scoop|snatch|take) KEY up FOUND"
        "|(i|we|you) (need|want|would like) KEY( picked up|||)|KEY"
        "|(go to|walk to|walk up to|find|locate|head to|see|there's|) KEY(,| and| and then|)"
        " (pick it up|grab it|take it|get it|lift it|bring it here)"
    ),
    Intent.STACK_ON: "(put|place|stack|set|drop|balance|pile|rest) IT (on|on top of|onto|atop) KEY",
    Intent.INSPECT_SENSORS: (
        "(go|walk|head|move) (up |over |)to the (edge|ledge|drop|cliff)( and (look down|have a look)|)"
        "|(check|look at|inspect|examine|find) the (sensors|pads|plates|squares)"
        "|(look|peer|peek) over the (edge|ledge)|(see|check) what (colour|color) the (sensors|pads) are"
    ),
    Intent.GO_TO_START: (
        "(go back|return|walk back|head back|go) to (the (start|beginning)|where you (began|started))"
        "|come (back|over) here|come back to me|go home"
    ),
    **both_sides(
        Intent.GO_TO_LEFT_CORNER,
        Intent.GO_TO_RIGHT_CORNER,
        "((go|walk|head|move) (to|into)|stand in) the (SIDE( hand|) corner|corner on (the|your) SIDE)",
    ),
    Intent.USE_SENSOR: (
        "(put|place|set|drop|leave|lay|use) IT (down |||)(on|on|onto|on top of|in) SENSOR"
        "|(put|place|set|drop|pop|stick|WORD) LOAD (down |||)(on|onto) SENSOR|(open|unlock) the HUE gate"
        "|(take|bring|carry|deliver) IT (down ||)to SENSOR( and (drop it|put it down)||)|(activate|trigger) SENSOR"
    ),
    Intent.GO_TO_SENSOR: (
        "(go|go|walk|move|head|run|drive|come|get|make your way|jump|WORD)"
        " (over |up |down |||)(to|to|towards|toward) SENSOR"
        "|(approach|find|visit|reach|head for|make for|stand (by|next to|near)|get (close to|near)) SENSOR"
    ),
    Intent.JUMP_DOWN: (
        "(jump|jump|hop|leap|climb|go|go|get|drop|head|step|come|move|WORD) (on |||)down (there|below|now|here||||)"
        "|(jump|hop|leap|drop|step|get|go|walk|dive) (off|down off|over|down from) (the (ledge|edge|platform)|here)"
        "|(go|get|jump|drop|head) (down |)(to|into|onto) the (lower (level|floor)|bottom|bay|pit|level below)"
        "|jump|jump off|leap|descend|(go|head) (below|downstairs)|take the (drop|plunge|jump)|down you go"
    ),
    **both_sides(
        Intent.ENTER_LEFT_BAY,
        Intent.ENTER_RIGHT_BAY,
        "(jump|hop|drop|leap|climb|go|get) (down|off|off the ledge) (on|to) (the|your) SIDE( side|)"
        "|(go to|jump into|enter|drop into|choose) the (SIDE (bay|pit|gate)|(bay|pit|gate) on (the|your) SIDE)",
    ),
    Intent.EAT_APPLE: (
        "(eat|get|take|grab|collect|fetch|pick up|go to|go for|go and eat|walk to|touch) the"
        " (golden |||)(apple|apple|fruit|reward|prize)|(go|walk|pass) through the gate|eat it"
    ),
}

# The same commands with an AMOUNT.
MEASURED = {
    Intent.FORWARD: (
        "GO AHEAD ROUGHLY AMOUNT|GO AHEAD ROUGHLY AMOUNT UNTIL|GO ROUGHLY AMOUNT AHEAD UNTIL|GO ROUGHLY AMOUNT AHEAD"
        "|ADVANCE ROUGHLY AMOUNT|(take|make|) AMOUNT AHEAD|(move|go|drive|walk) ROUGHLY AMOUNT UNTIL"
    ),
    Intent.BACK: (
        "GO REAR ROUGHLY AMOUNT|GO REAR ROUGHLY AMOUNT UNTIL|GO ROUGHLY AMOUNT REAR UNTIL|(take|make|) AMOUNT REAR"
        "|RETREAT ROUGHLY AMOUNT UNTIL|RETREAT ROUGHLY AMOUNT"
    ),
    **both_sides(
        Intent.STEP_LEFT,
        Intent.STEP_RIGHT,
        "SLIDE TOWARD SIDE ROUGHLY AMOUNT|(move|step|slide|take) AMOUNT TOWARD SIDE|(move|step) TOWARD SIDE AMOUNT",
    ),
    **_both_turns(
        "TURN TOWARD SIDE ROUGHLY AMOUNT|TURN TOWARD SIDE ROUGHLY AMOUNT UNTIL|TURN ROUGHLY AMOUNT TOWARD SIDE"
        "|TURN ROUGHLY AMOUNT TOWARD SIDE UNTIL"
        "|(make|take|do|give me|execute) (a|a|) AMOUNT (SIDE turn|turn TOWARD SIDE)"
        "|(make|take|do) a SIDE( turn|) (of |by ||)AMOUNT|ROUGHLY AMOUNT TOWARD SIDE|(go|) TOWARD SIDE (turn|||) AMOUNT"
        "|(TURN|TURN|) (ROUGHLY AMOUNT (CLOCK)|(CLOCK) ROUGHLY AMOUNT)|(move|go|shift) TOWARD SIDE AMOUNT"
    ),
}
# Short forms, for corrections and sequences. Their AMOUNT may be empty.
BRIEF = {
    Intent.FORWARD: "(go |move |walk |)(forward|forward|ahead|straight) AMOUNT|(go|move|walk) AMOUNT forward",
    Intent.BACK: "((go |move |step |)(back|backwards)|reverse|back up) AMOUNT|(go|move|step) AMOUNT back",
    **_both_turns("(turn |turn |rotate |)SIDE AMOUNT|turn AMOUNT (to the |)SIDE"),
    **both_sides(Intent.STEP_LEFT, Intent.STEP_RIGHT, "(step|slide|strafe) SIDE AMOUNT"),
    Intent.TURN_AROUND: "(turn|turn|spin) (around|round)",
    Intent.DROP: "drop (it|it|the key)|let go|put it down",
    Intent.PICK_UP: "(pick up|grab|take|get) KEY",
    Intent.GO_TO: "(go|walk) to KEY",
    Intent.JUMP_DOWN: "(jump|jump|go|hop) down|jump",
}
# Wordings that refer to the nearest key in view.
POINTING = {
    Intent.PICK_UP: (
        "(grab|grab|take|take|get|fetch|collect|snag|snatch|seize|grasp|grip|nab|catch|(get|take|grab) hold of|go get)"
        " (it|it|it|that|this|(that|this) (one|thing)) FOUND"
        "|(pick|pick|pick|scoop|snatch) (it|it|that|this|that one) up"
        "|pick up( that| this| that one| this one|)|grab|close your hand"
    ),
    Intent.GO_TO: "(go|walk|move|head) (over |up |)(to|towards) (it|that|that one)|approach it|get close to it",
    Intent.LOOK_AT: "(look at|face|turn to|turn towards) (it|that|that one)",
}

COLOURS = {
    "red": "crimson|scarlet|reddish|ruby",
    "orange": "amber|tangerine|orangey",
    "yellow": "lemon|yellowish",
    "green": "lime|emerald|greenish",
    "cyan": "turquoise|teal|aqua|light blue",
    "blue": "navy|dark blue|bluish",
    "purple": "violet|lilac|indigo",
    "pink": "magenta|rose|pinkish",
}
NOUNS = {
    None: "key|key|key|key|one|object|thing|item|thingy",
    "cube": "cube|cube|block|box|brick|square one",
    "ball": "ball|ball|sphere|orb|round one",
    "cylinder": "cylinder|cylinder|can|tube|barrel",
}
BEFORE = (
    "please|please|now|ok|okay|alright|all right|right,|so|and|and then|then|next|first|um|uh|er|hmm|well|hey|hi|yes"
    "|yeah|no|good|great|nice|cool|perfect|sorry|just|maybe|kindly|robot|hey robot|buddy|mate|dude|actually|like|pls"
    "|(can|could|would|will) (you|u|we)( please| just|)|(i|we) (need|want|would like|'d like) you to|i'd like you to"
    "|let's|lets|try to|try and|go ahead and|go on and|come on|you (should|can|need to|have to|must|may|gotta)|time to"
    "|why (don't|dont) you|would you mind|how about you|i think (you|we) should|if you (can|could)|right now"
    "|right then|when (you're|you are) ready|from (here|there)|after that|i said|for me"
    "|(that's|this is) (a dead end|the wrong way)|(you're|you are) too (close|far)"
    "|(there's|there is) (nothing|a THING) (here|there)|i (can't|cannot) see|WORD|WORD"
)
AFTER = (
    "please|please|now|right now|right away|thanks|thank you|for me|ok|okay|if you (can|would|please)|robot|buddy|mate"
    "|will you|would you|yeah|i (think|guess)|or so|quick|then|asap|pls|plz|thx|cheers|all right|alright|WORD|WORD"
    "|(and|and then|then) (stop|wait|hold|report|tell me what you see|let me know|WORD)|that's (it|right)"
    "|(and|and then|then) (take|send|get) (a|an|me a|another) (picture|photo|image|look|WORD)"
    "|(you're|you are) too (close|far)|you (went too far|missed it|passed it)|there's (nothing|a THING) there"
)
# In these, {0} is said first or is wrong, and {1} comes second or is meant.
SEQUENCE = (
    "(first ||||){0}(,||) (then|then|and then|and|and|and after that|after that|next|and next|followed by) {1}"
    "|{0}(,||) (then|and then|and) {1}|{0}(,|.|;) {1}|(after|once) you {0}(,|) {1}|{0} first(,|) (then|and then) {1}"
)
CORRECTION = (
    "{0}(,|,| -|...|.||) (no|no|no wait|no, wait|no no|wait|wait no|sorry|no sorry|i mean|sorry i mean|i meant|actually"
    "|actually no|oops|whoops|scratch that|or rather|er no|hang on|make that|correction|my mistake|never mind"
    "|cancel that)(,|,| -||) (i mean |i meant |||||){1}( instead||||)"
)
CONTRAST = "{1}(,|) (not|and not|instead of|rather than) {0}|(don't|do not|not) {0}(,|) (just |but ||){1}( instead||)"
