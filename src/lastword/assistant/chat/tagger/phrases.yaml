# The grammar of the messages that the tagger is taught on. Each group lists its phrases, apart by
# " ; " or a line break. {group} stands for one of a group's phrases, (a|b) for a choice, and
# [ROLE words] gives words a role. A group that is named after an act gives its words that act.
# "3* " makes a phrase three times as likely.
message: |
  9* {opener} {request} {closer}
  6* {opener} {request} {stop} {detail} {closer}
  2* {request} {stop} {detail} {stop} {detail}
  3* {opener} {detail} {stop} {request}
  2* {opener} {complaint} {stop} {request} ; {request} {stop} {complaint} ; 2* {opener} {complaint}
  2* {opener} {change} ; {opener} {change} {stop} {detail}
  3* {opener} {budget} {closer} ; 3* {opener} {avoid} {closer} ; 2* {opener} {want} {closer}
  4* {opener} {lift} {closer} ; 2* {opener} {swap} ; 2* {opener} {narrowing} {closer}
  {opener} {detail} {stop} {detail} ; {opener} {new_budget}
  3* {opener} {cheapest} {closer} ; 2* {opener} {dearest} {closer}
  {opener} {cheaper} {closer} ; {opener} {dearer} ; {opener} {others} ; 2* {others} {stop} {step}
  2* {opener} {any_price} ; 2* {opener} {any_brand} ; {opener} {not_that_brand} ; {same_brand}
  {opener} {restart} ; {restart} {stop} {request} ; {opener} {also}
  3* {opener} {similar} ; {similar} (but|,|, but) {detail} ; {similar} (but|, but|, only) [FEATURE {quality}] ; {opener} {refusal}
  3* {opener} {lookup} ; {opener} {recommend} ; {recommend} {stop} {budget}
  2* {opener} {liking} ; {liking} {stop} ({recommend}|{request}) ; {opener} {liking} {stop} {praise}
  3* {opener} {bought} {closer} ; 7* {opener} {service} {closer} ; 2* {goodbye} ; 2* {vague}
  {vague} {stop} {budget} ; {greeting} ; {greeting} {stop} ({request}|{vague})
  2* [PRODUCT ({noun}|{word})]
step: 3* {detail} ; {cheaper} ; {not_that_brand} ; {similar} ; {narrowing}
detail: 5* {budget} ; 3* {avoid} ; 2* {want} ; 2* {narrowing} ; {chatter} ; {any_price} ; {any_brand}
stop: 4* , ; 2* . ; 2* () ; - ; and ; , and ; but ; ... ; ! ; ? ; , so
opener: |
  40* () ; hi ; hi , ; hello . ; hey ; hey , ; ok ; okay , ; hmm ; hm , ; um ; so ; well , ; right , ; oi
  actually ; actually , ; oh and ; and ; btw ; sorry , ; wait , ; nah , ; no , ; yes , ; yeah ; ugh
  good morning , ; evening ! ; thanks , ; thanks ! now ; great . ; cool , ; quick question : ; yo ; howdy
  excuse me , ; alright ; look , ; honestly ; lol ; fine , ; please ; on reflection , ; you know what ,
greeting: |
  3* (hi|hello|hey|hi there|good morning|) (,|!|.|) (how are you|how are you doing|how's it going|how is your day) (today||) (?|)
  (hi|hello|) (,|) hope (you're well|all is well) ; (i'm fine|very well|not bad) (, thanks|) , (and you|how are you) ?
closer: |
  22* () ; 4* ? ; 3* . ; ! ; !! ; please ; pls ; plz ; , thanks ; thx ; mate ; lol ; if possible ; then
  tbh ; i think ; asap ; , cheers ; for now ; if you can ; haha ; tho ; ??
chatter: |
  it's (a gift|a present|urgent|for work|for a trip) ; it's for my {person} ; nothing (fancy|special|mad)
  my {person} (is turning {count}|has a birthday soon|asked for one) ; (mine|the old one) (broke|died|is lost)
  i'm (broke|a student|on a tight budget|a beginner|in a hurry|no expert) ; i (just moved|travel a lot)
  i (paid|spent) {money} (last time|on the last one|for the old one) ; (my|the) {noun} cost me {money}
  no (rubbish|junk|knockoffs|cheap stuff) ; i want (quality|something that lasts|a decent one)
  my (dog|kid|puppy) (ate|broke|wrecked) (mine|the last one) ; money is tight ; got paid today
person: |
  mum ; dad ; wife ; husband ; son ; daughter ; gran ; boss ; sister ; friend ; nephew ; kids ; teenager
  {count} year old

request: |
  12* {ask} {goods} ; 5* {goods} ; 2* {need} ; {ask} {need_for} ; {goods} (needed|wanted|anyone)
  2* {ask} {article} {thing} {inline} ; 2* {thing} {inline} ; {ask} {goods} {inline} {inline}
  3* {ask} {article} [WANT {brand}] {thing} ; 3* (a|the||) [WANT {brand}] {thing}
  2* ({ask} a|a|) [WANT {brand}] {thing} {inline}
  {ask} [WANT {brand}] (or|/) [WANT {brand}] {thing} ; {ask} a non - [AVOID {brand}] {thing}
  (what|which) (other|) {thing} (do you have|have you got|are there|do you sell|would you recommend|is best)
  (does|do) [WANT {brand}] (make|do|sell) {goods} ; {ask} {article} [MAX {money}] {thing}
  2* {ask} (the|a|) [PRODUCT {title}] ; [PRODUCT {title}] ; {ask} (the|) [PRODUCT {code}] ; [PRODUCT {code}]
  is (the|) [PRODUCT {title}] (in stock|available) ; how much (is|are) (the|your) [PRODUCT ({title}|{noun})]
  {ask} (anything|something|stuff|everything) (by|from) [WANT {brand}]
  (i want|i'd like|can i|i need) to (order|buy|place an order for) {goods}
ask: |
  3* i (need|want|would like|am after|could use|fancy|require|am in need of) ; i'd (like|love)
  2* (i'm|im|i am|) (looking|searching|shopping|hunting) for ; (need|want|after|seeking)
  2* (do you|do u|d'you|do you guys) (have|sell|stock|carry|do) ; (got|have you got|you got|any chance of)
  2* (show|find|get|give|recommend|sort) me ; (gimme|lemme see|let me see|let's see|bring up)
  (can|could) you (recommend|suggest|find|show me|help me find) ; i (want|need|have) to (buy|get|replace)
  (wanna|gotta|trying to) (buy|get|grab|find|pick up) ; (what|how) about ; i'm in the market for
  my {person} (needs|wants|would love) ; (where can i find|is there|are there) ; thinking (of|about) getting
  time (for|to get) ; (gift|present) for my {person} (,|:) ; set me up with ; point me to
article: 5* a ; an ; 2* some ; any ; a (new|good|decent|nice|cheap|little|proper) ; another ; a pair of ; 3* ()
goods: 6* {article} {thing} ; 2* {article} {thing} [FEATURE {purpose}] ; {article} {thing} for my {person}
thing: |
  6* [PRODUCT {noun}] ; 5* [FEATURE {quality}] [PRODUCT {noun}] ; [PRODUCT {noun}] [FEATURE {spec}]
  [FEATURE {quality} {quality}] [PRODUCT {noun}] ; [FEATURE {spec}] [PRODUCT {noun}]
  [PRODUCT {noun}] (,|) [FEATURE {spec} ({quality}|{spec})] ; [PRODUCT {noun} {noun}]
inline: |
  8* {limit} ; 2* (from|by|made by) [WANT {brand}] ; (from|by) [WANT {brand}] or [WANT {brand}]
  3* (not|but not|except|other than|that isn't|that's not|not from|which are not|excluding|minus) {avoided}
  from (anyone|any brand|anybody|someone) (but|except|other than|besides) {avoided}
  2* [FEATURE {purpose}] ; [FEATURE (with|that has) {part}] ; (without|with no|but not|, no) [WITHOUT {unwanted}]
need: |
  [PRODUCT {trouble}] ; (help ,|problem is|) [PRODUCT {trouble}] (, what can i get|, any ideas|. what would help|)
  i (want|need|would like|have) to [PRODUCT {task}] ; (how can i|what do i need to|want to|need to) [PRODUCT {task}]
need_for: (something|a thing|a way|a gadget|anything|stuff) (to|that can|that lets me) [PRODUCT {task}]
change: |
  (actually|on second thought|change of plan|changed my mind|scratch that|forget it|never mind|oops|my mistake) (,|) {ask} {goods} (instead|)
  (forget|never mind|skip|scrap|drop) (the|about the) {noun} {stop} {ask} {goods}
  (i meant|i mean|make that|make it|no wait ,|rather|switch to|now|next ,|and|i also need|what i need is) {goods}
  not (a|the|) {noun} , {goods} ; {goods} (instead|rather than a {noun}|instead of the {noun}|as well)
  i don't (need|want) (a|the) {noun} (any more|after all|) {stop} {ask} {goods}
narrowing: |
  2* (it|they) (should|must|has to|have to|needs to) be [FEATURE ({quality}|{spec}|{quality} {quality})]
  2* (ideally|preferably|only|just|maybe|make it|in|) [FEATURE ({quality}|{spec})] (ones|one|only|)
  (one|ones|ideally|something|any) with [FEATURE ({part}|{quality} {part}|{quality}|{spec})] ; [FEATURE {purpose}]
  (it needs|must have|should have|needs to have) [FEATURE {part}] ; [FEATURE {quality}] and [FEATURE ({spec}|{quality})]
  [FEATURE ({quality}|{part})] (would be good|is a must|matters|is important|if you have it)
  (do you have|got|are there) any (in|that are) [FEATURE {quality}] ; [FEATURE {measure}]
  2* (not|no|without|nothing|i don't want|anything but|i hate) [WITHOUT {unwanted}] (ones|)

budget: |
  8* {limit} ; (it|they) (must|should|has to) (be|cost) {limit} ; (keep it|anything|something|only|ideally) {limit}
  2* (my|the|) (budget|limit|max|cap|ceiling|top price) (is|of|:|is about|is like|) [MAX {money}]
  2* i (can't|cannot|won't|don't want to|don't wanna|would rather not) (spend|pay|go|afford|do|shell out|fork out) (more than|over|above|past) [MAX {money}]
  i (have|only have|got|have got|can spend|can afford|can do|could pay|saved up|can spare) (up to|only|just|) [MAX {money}] (to spend|to play with|left|in my wallet|)
  [MAX {money}] (is my limit|is the most i'll pay|is all i've got|is my budget|to spend|is as high as i go|budget)
  (nothing|not|no) (over|above|more than|dearer than) [MAX {money}] ; (nothing|not|don't show anything) (under|below|less than|cheaper than) [MIN {money}]
  i (want|expect|am willing) to (spend|pay) (at least|upwards of|over) [MIN {money}]
new_budget: |
  (raise|bump|lower|drop|push|change|up|increase|cut|take) (it|that|the budget|my limit|the cap) (up|down|) to [MAX {money}]
  (make it|make that|say|let's do|i meant|try|how about|call it) [MAX {money}] (instead|then|)
  i (can|could|guess i can) (go|stretch|go up|push it) to [MAX {money}] ; not {money} , [MAX {money}]
  (raise|change) (it|the limit) from {money} to [MAX {money}] ; (too dear|too much|that's steep|way too pricey) , {budget}
limit: |
  8* (under|below|less than|for under|for less than|up to|max|at most|no more than|within|cheaper than|sub|<|not over|maximum|for|costing under|no higher than|beneath) [MAX {money}]
  3* (for|,|) [MAX {money}] (max|tops|or less|or under|at most|and under|maximum|or cheaper|at the outside|limit)
  (for|at|under|about) [MAX {cash}] (each|apiece|a piece|per item) ; [MAX {cash}] (each|)
  2* (over|above|at least|more than|min|minimum|from|starting at|>|north of|no less than) [MIN {money}]
  [MIN {money}] (and up|or more|plus|+|minimum|and above|upwards)
  2* (between|somewhere between) [MIN {money}] and [MAX {money}] ; (from|for|) [MIN {money}] (to|-) [MAX {money}]
  in the [MIN {money}] (-|to) [MAX {money}] (range|bracket) ; over [MIN {money}] (but|and) under [MAX {money}]
  (around|about|roughly|approximately|near|circa) [AROUND {money}] ; [AROUND {money}] (ish|or so|give or take)
money: 5* {cash} ; 4* {number} ; {spelled} ; {digit} . 5k ; {digit}k
cash: |
  5* ($|$|$|£|€) {number} ; 4* {number} (dollars|bucks|pounds|pounds|quid|euros|usd|gbp|eur|$|€|yen|kr|rupees)
  2* {spelled} (dollars|bucks|pounds|quid|euros) ; 2* (a|) (tenner|fiver) ; (a|two|half a) grand
  (50|20|75|99|30)p ; {count} (pence|cents) ; a (pound|dollar|quid|euro|buck)
spelled: |
  five ; ten ; fifteen ; twenty ; twenty five ; thirty ; forty ; fifty ; sixty ; seventy five ; ninety
  a hundred ; two hundred ; a hundred and twenty ; three hundred fifty ; one thousand

avoided: 4* [AVOID {brand}] ; [AVOID {brand}] (or|and|nor|,|/) [AVOID {brand}]
avoid: |
  5* (not|no|anything but|anything except|nothing from|nothing by|avoid|skip|exclude|without|no more|never|just not|leave out|get rid of|lose the|stay away from|spare me|remove|hide) {avoided} (stuff|products|ones|||)
  2* i (don't want|don't like|hate|dislike|can't stand|don't trust|refuse to buy|won't buy|am boycotting|loathe|am not a fan of|would never get|am not keen on) {avoided}
  (i'm|) (sick of|tired of|done with|fed up with|through with|over|not into) {avoided} ; neither [AVOID {brand}] nor [AVOID {brand}]
  2* [AVOID {brand}] (is|are|stuff is|ones are) (out|a no|junk|garbage|rubbish|awful|overpriced|unreliable|crap|not for me|a scam|too expensive|the worst|no good|useless|off the table)
  [AVOID {brand}] (sucks|never works|always breaks|can get lost|? no thanks) ; (keep|leave|take) [AVOID {brand}] (out|off the list|out of it)
  as long as it's not {avoided} ; don't (show|give|send) me {avoided}
complaint: |
  4* (i had|i owned|i bought|i tried|we got|had|my last one was) (a|an|one from|) [AVOID {brand}] ({noun}||) (before|once|last year||) (and|but|,) it {failed}
  4* (my|my old|my last|the|our|that) [AVOID {brand}] ({noun}||) (i bought|i had|||) {failed} ({never}||)
  2* [AVOID {brand}] (let me down|screwed me over|wasted my money|lost my data|burned me|ruined my trip|disappointed me|cheated me|has terrible support|refused my refund) (twice|before|badly||)
  (bad|terrible|awful|nothing but trouble and bad) (experience|luck|time) with [AVOID {brand}] ; (returned|binned|sent back) (my|two|a) [AVOID {brand}] ({noun}|)
  (never|not) (getting|buying|touching|going near) [AVOID {brand}] (again|ever again)
failed: |
  3* broke (in a week|after a month|on day one||) ; died (on me|in days|) ; fell apart ; stopped working ; leaked
  was (awful|terrible|useless|a disaster|a waste of money|junk|a pain|so bad|faulty) ; kept (crashing|freezing|cutting out)
  caught fire ; never worked ; snapped ; packed in ; gave up ; didn't last ; melted ; rusted ; sucked ; failed
never: (,|.|so) (never again|not them again|no more of those|so not that brand|something else this time|avoid those)
want: |
  4* (only|just|from|by|preferably|ideally|i prefer|i want|make it|i like|i'd rather have|stick to|go with|has to be|must be|i trust|how about|what about|anything by|show me|got any|i'm loyal to|big fan of|i'd prefer one from) [WANT {brand}] (ones|||)
  2* [WANT {brand}] (only|please|if possible|preferred|is my favourite|would be ideal|all the way|) ; (either|) [WANT {brand}] or [WANT {brand}]
  (i love|i loved|i really like|very happy with) my (old|last|) [WANT {brand}] (, same again|, so that brand|, want another|)
  [WANT {brand}] (has always been great|never fails me|makes the best|has never broken on me|is reliable , so that)
  i had a [WANT {brand}] and (loved it|it was great|it lasted years)
swap: |
  2* (not|no|drop|ditch|lose) [AVOID {brand}] (,|.) (just|only|i want|try|give me|) [WANT {brand}] (instead|)
  [WANT {brand}] (instead|then|rather) ; [WANT {brand}] (instead of|rather than|, not) [AVOID {brand}]
  (switch|change|swap) (from|) [LIFT {brand}] (to|for) [WANT {brand}] ; (changed my mind|on second thought) , {want}
also: |
  (or|and|also|add|plus|maybe also) [WANT {brand}] (too|as well|) ; [WANT {brand}] (too|as well)
  or [WANT {brand}] , (either works|both are good|whichever)
lift: |
  5* [LIFT {brand}] (is|are|'s|would be|will be|is also) (fine|ok|okay|alright|allowed|back on|not so bad|no problem|tolerable|good enough|welcome) (too|after all|again|now|actually|i suppose|||)
  2* (i don't mind|i'm fine with|i'm ok with|i can live with|i'm open to|i'll consider|you can include|include|allow|bring back|unblock|i've nothing against) [LIFT {brand}] (after all|again|now||)
  2* (it doesn't have to be|doesn't need to be|not necessarily|not only|not just|no need for it to be|needn't be) [LIFT {brand}]
  (forget|ignore|i withdraw|scratch) what i said about [LIFT {brand}] ; i was (wrong|too harsh) (about|on) [LIFT {brand}]
  (put|add|let) [LIFT {brand}] back (in|on the list|) ; [LIFT {brand}] (can come back|isn't a must|gets another chance)

cheapest: |
  5* (what's|what is|which is|show me|i want|give me|find||) (your|the|) {lowest} ([WANT {brand}]|||) {thing} (you have|you sell|in stock|{inline}||||)
  3* (which is|what's|show|just|and|) the {lowest} (one|of these|of them|option|) ; {lowest} (first|on top|one)
  2* (sort|order|rank|list|arrange) (them|these|it|{thing}|) (by price|by cost|) (,|) (lowest first|low to high|ascending|cheapest first|from cheap to dear|going up)
  sort by price ; (which|what) ({thing}|one|) (costs least|is the least money|has the lowest price) ; {thing} , as cheap as (possible|it gets)
lowest: 5* cheapest ; least (expensive|pricey|costly) ; lowest (priced|cost|price) ; most (affordable|inexpensive) ; very cheapest
dearest: |
  4* (what's|what is|which is|show me|i want|give me||) (your|the|) {highest} ([WANT {brand}]|||) {thing} (you have|you sell|{inline}|||)
  3* (which is|what's|show me|and|) the {highest} (one|of these|option|) ; {highest} (first|on top|one)
  2* (sort|order|rank|list) (them|these|{thing}|) (by price|) (,|) (highest first|high to low|descending|most expensive first|from dear to cheap|going down)
  (which|what) ({thing}|one|) (costs the most|has the highest price)
highest: 4* most expensive ; dearest ; priciest ; costliest ; highest (priced|price) ; most (pricey|costly) ; top priced
cheaper: |
  3* (do you have|got|is there|show me|i need|) (anything|something|any|) (cheaper|less expensive|more affordable|a bit cheaper|lower priced)
  (those are|that's|they're|all|way|) too (expensive|pricey|dear|much|steep) ; cheaper than the [POINT {place}] (one|)
  (can you|) go lower ; i can't afford (those|that) ; a cheaper (one|[PRODUCT {noun}])
dearer: (anything|something|show me|) (more expensive|pricier|fancier|more premium|higher end|a step up) ; (these look|those are) too cheap
others: |
  3* (none of|not|i don't like|don't want|not keen on|no to) (these|those|them|any of these) ; (nope|meh|no) , (next|others|try again)
  2* (show me|got|is there|any|) (something else|anything else|more|others|other options|different ones|some more) ; what else (do you have|have you got|)
any_price: |
  3* (forget|drop|remove|ignore|scrap|lift|never mind|lose|get rid of) (the|my|about the) (budget|price|price limit|limit|cap|{money})
  2* (price|cost|money|budget) (doesn't matter|is no object|isn't an issue|is not a concern|is irrelevant|is flexible)
  (no|any|whatever) (budget|price|price limit|limit) ; i don't (care about|mind) (the|) (price|cost|how much it is) ; whatever it costs ; sky's the limit
any_brand: |
  3* (any|whatever|whichever) (brand|maker|manufacturer|make) (is fine|works|is ok|) ; (the|) (brand|make) (doesn't matter|is not important|is irrelevant)
  2* (i don't care|i don't mind|not bothered|not picky|no preference) (about|on|) (the|which|) (brand|make|who makes it)
  (forget|drop|remove) the brand (filter|) ; (show|open to) (all|other) brands (too|)
not_that_brand: |
  3* (not|no|i don't like|anything but|avoid|and not) (that|this) (brand|make|company) ; (a|some|try a|) (different|another) (brand|maker)
  2* (and|) (not|nothing from) the (brand|maker) of the [POINT {place}] (one|)
same_brand: (more|others|anything|what else) (from|by) (that|the same|this) (brand|maker) ; same brand (as the [POINT {place}] one|)
restart: |
  (let's|can we|i want to|) (start|begin) (over|again|afresh|from the beginning) ; (forget|clear|reset|erase|scrap) (everything|all that|it all|all of this|my filters)
  reset ; new search ; clean slate
similar: |
  4* (more|something|anything|others|show me more|got any) (like|similar to|along the lines of|close to) ({pointer}|{pointer}|that one|it|[LIKED {title}])
  3* ({ask}|) {article} {thing} (,||) (like|like|similar to|such as) (the||) [LIKED {title}] (or [LIKED {title}]||)
  (alternatives|an alternative) to ({pointer}|[LIKED {title}]) ; i (like|love) {pointer} (, more of those|, anything similar|)
pointer: 5* the [POINT {place}] (one|item|option|) ; 2* (number|#|no .|item|option) [POINT {digit}]
refusal: |
  (not|i don't like|remove|drop|skip|anything but|i already have) the [REFUSED {place}] (one|) ; the [REFUSED {place}] one is (ugly|no good|too big)
  (i hated|i didn't like|not|i couldn't stand|anything but) [REFUSED {title}]
place: 2* first ; 2* second ; 2* third ; fourth ; fifth ; sixth ; ninth ; last ; top ; 1st ; 2nd ; 3rd ; 4th ; 5th
lookup: |
  3* (is|are) ({pointer}|{pointer}|it|that one) ([FEATURE {quality}]|any good|in stock|good [FEATURE {purpose}])
  3* (does|do|will) ({pointer}|{pointer}|it|that) (have|come with|include|support) [FEATURE {part}]
  2* (how much is|what's the price of|who makes|what brand is|how much for|who is behind) ({pointer}|{pointer}|it|that one)
  2* (what about|how about|and what about) {pointer} (?|) ; and {pointer} ?
  2* (tell me more about|tell me about|more info on|details on|specs of|describe|what's the deal with) ({pointer}|{pointer}|it)
  (what|which|how) [FEATURE (color|colour|size|year|material|big|heavy|long|weight)] is ({pointer}|it)
recommend: |
  (what would|what do|what else would) you (recommend|suggest) (for me|) ; (recommend|suggest|pick) (me|) something (for me|i'd like|)
  surprise me ; what (would|might) i like ; what's (popular|trending|selling well) ; (any|your) (picks|recommendations|suggestions) (for me|)
  (something|anything) based on my (history|taste) ; what should i (buy|watch|read|get) next ; show me your bestsellers
liking: |
  3* i (loved|liked|enjoyed|really liked|adore|just watched|read|am a fan of|have seen) (the|) [LIKED {title}] (and [LIKED {title}]||)
  [LIKED {title}] (was great|is my favourite|was so good) ; have you (seen|read) [LIKED {title}]
  (we|my {person}) (loves|loved|really enjoyed|can't get enough of) [LIKED {title}] ; i'm a (big|huge) [LIKED {title}] fan
  [LIKED {title}] (is|was) (a|such a|one) {acclaim} ({noun}|one) ; my favourite ({noun}|one|) (is|was) [LIKED {title}]
praise: (such a|what a|it's a|that was a|) {acclaim} ({noun}|{noun}|one) ; (best|nicest) {noun} (ever|i know) ; so {acclaim}
acclaim: great ; good ; really good ; lovely ; brilliant ; fine ; fantastic ; perfect ; fun ; wonderful
bought: |
  4* what (did i|have i) (order|buy|get|purchase|ordered|bought) (last time|before|last week|previously|here|in march|recently|so far)
  3* (show|list|pull up|bring up|can i see|i'd like to see|tell me) (me|) my (last|previous|past|recent|earlier|old) (order|orders|purchases|basket|items)
  (my|) (order|purchase|buying) history ; (reorder|repeat|rebuy|re-order) (my last order|what i had|my usual|the same things)
  (same as|what i got|the stuff i bought|things i ordered) (last time|before) (again|) ; buy (it|them|my regulars) again
  (i forget|i can't remember|do you know|remind me of) what i (ordered|bought|had) (last|last time|) ; which items were (in|on) my last order
service: |
  4* (where is|where's|track|what happened to|any news on|status of|when will i get|i never got|i haven't received) my (order|parcel|package|delivery|shipment|refund|{noun} order) ({reference}|)
  2* (my|the) (order|parcel|package|delivery|item|goods) ({reference}|) (is late|hasn't arrived|never came|arrived damaged|is missing|was wrong|got lost|is stuck|came broken|went to the wrong house)
  3* (i want to|how do i|can i|i need to|please|how can i) (return|cancel|exchange|change|track|amend|get money back for) (my order|an item|this|it|my purchase|order {reference})
  2* (i want|i need|give me|can i have|send me) (a refund|my money back|a receipt|an invoice|a return label|a vat invoice|a tracking number|compensation|a coupon|a promo code)
  2* (do you|can you) (deliver|ship|post|send) (to|overseas to) (canada|france|my area|po boxes|australia|the uk) ; (how much is|how long is|do you offer free|what about) (shipping|delivery)
  2* (do you take|do you accept|can i use|can i pay by|can i pay in) (amex|cash|card|klarna|bank transfer|instalments|apple pay|a voucher)
  2* (i can't|how do i|help me|i need to) (log in|sign in|reset my password|delete my account|update my address|change my email|check out|stop the newsletter)
  2* (i want to|can i|let me|put me through to|get me) (talk to|speak with|chat with|) (a human|someone|an agent|a manager|customer service|support)
  2* (what's|what is|what are|tell me) your (return policy|refund policy|phone number|address|opening hours|warranty terms|privacy policy|email)
  (when|what time) (do you|does the shop) (open|shut|close) ; are you (open today|open on holidays|hiring) ; where (are you based|is your shop)
  2* (you|they) (charged|billed|overcharged) (me|my card) (again|double|too much|wrongly) ; my (payment|card|code) (failed|was declined|doesn't work)
  (nobody|no one) (replies|answers|has got back to me|picked up) ; i've been waiting (for ages|{count} days|a month) ; i (want to make|have) a complaint
  your (service|website|company|courier) is (terrible|broken|a joke|so slow) ; (order|ref) {reference} ; has (it|my order) (shipped|been sent|left) (yet|)
  3* (who|what) are you ; are you (human|real|an ai|a bot|chatgpt) ; how old are you ; what's (your name|the time|the news|2 + 2|the capital of peru|the meaning of life)
  2* (write|sing|tell|read) me a (poem|song|story|riddle) ; who (won the game|is the president) ; (will it|is it going to) (rain|snow) (tomorrow|today) ; do my homework
reference: "{id} ; # {id} ; number {id} ; no . {id}"
goodbye: |
  4* (ok|great|perfect|brilliant|awesome|cool|nice|no|||) (,|) (thanks|thank you|thx|cheers|many thanks|ta|thanks a lot|much appreciated|tysm) (!|bye|for the help|, that's it|so much||)
  2* (bye|goodbye|see you|later|good night|cya|take care|have a nice day) (!|now|) ; (that's|that is|that will be) (all|everything|it) (for today|, thanks|)
  (i'm|we're) (all set|finished|sorted|good now) (, thanks|, bye|) ; (you were|that was) (very helpful|a big help|just what i needed)
vague: |
  2* (hi|hello|hey|hiya|yo|morning|good evening|hey you|hello there) (!|) ; (can you|please|) help (me|) ; i (don't know|am not sure|have no idea) (yet|)
  2* i (need|want|am looking for) (a gift|a present|something|ideas|something nice) (for my {person}|) ; just (browsing|looking) ; dunno ; (yes|no|maybe|ok)

purpose: |
  3* (for|for my|to fit my|that fits a|compatible with|that works with|to use with my|to match my|for a|for an) ({brand}|{brand}|{brand} {code}|{spec}|) {device}
  for (my|a|) {brand} ({code}|) ; for my ($|£) {number} {device} ; {measure}
  3* for (travel|gaming|running|the office|the kitchen|camping|kids|school|the garden|the gym|a wedding|christmas|work calls|the car|beginners|winter|outdoors|{count} people|a small room|parties)
measure: |
  2* (under|over|at least|less than|up to|about|no more than|max) {count} (kg|lbs|feet|ft|inches|cm|grams|litres|watts|gb|hours|meters|oz|mm)
  (that weighs|weighing|that holds|lighter than|that can carry) (under|less than|over|up to|) {count} (pounds|kg|lbs)
  {count} (-|to) {count} (inch|cm|feet|years)
spec: |
  4* {count} (inch|ft|feet|cm|gb|tb|mm|watt|pack|litre|port|person|piece|oz|m|hz|speed|mah) (long|wide|||)
  3* {count}(gb|tb|w|mm|ft|hz|l|ml|mp|v|in) ; (4k|1080p|8k|5g|usb - c|usb 3.0|wifi 6|ddr4|cat 6|a4|xl|aa|size 9) ; (set|pack|box) of {count} ; {code}
device: |
  tv ; laptop ; phone ; camera ; tablet ; car ; bike ; printer ; console ; watch ; pc ; guitar ; oven ; tent
  iphone 13 ; macbook ; ipad ; ps5 ; galaxy s21 ; kindle ; xbox ; vacuum ; drill ; headphones ; monitor
part: |
  a (zip|lid|handle|timer|remote|strap|stand|case|warranty|microphone|screen|hood|light) ; bluetooth ; wheels ; gps
  pockets ; batteries ; noise cancelling ; long battery life ; usb ports ; night vision ; polka dots ; hearts ; wifi
unwanted: |
  black ; white ; red ; pink ; navy ; plastic ; leather ; glass ; wired ; refurbished ; glitter ; rgb ; wool
  nuts ; metal ; floral ; mini ; christmas ; batteries ; logos
quality: |
  black ; white ; red ; blue ; green ; pink ; navy ; grey ; gold ; silver ; purple ; olive ; sand ; copper
  wireless ; wired ; waterproof ; portable ; small ; large ; big ; compact ; lightweight ; ultralight ; foldable
  wooden ; leather ; stainless steel ; cotton ; glass ; ceramic ; metal ; vintage ; retro ; modern ; rustic
  quiet ; fast ; sturdy ; rechargeable ; electric ; smart ; digital ; bluetooth ; gaming ; ergonomic ; slim
  outdoor ; indoor ; kids ; womens ; mens ; christmas ; floral ; striped ; organic ; heavy duty ; adjustable
  noise cancelling ; magnetic ; braided ; usb ; led ; solar ; nonstick ; insulated ; external ; mini ; dual
  replacement ; universal ; travel ; hanging ; heart ; rabbit ; spotty ; warm ; soft ; round ; extra long
noun: |
  tent ; dome tent ; sleeping bag ; stove ; lantern ; lanterns ; kettle ; toaster ; blender ; frying pan ; mug ; mugs
  teapot ; cake stand ; lunch box ; water bottle ; hot water bottle ; doormat ; cushion cover ; candle ; candles
  night light ; fairy lights ; bunting ; napkins ; photo frame ; wall clock ; alarm clock ; lamp ; rug ; mirror
  tote bag ; suitcase ; wallet ; umbrella ; hoodie ; hoodies ; jeans ; dress ; t - shirt ; socks ; boots ; trainers
  running shoes ; rain jacket ; scarf ; cap ; sunglasses ; necklace ; ring ; earrings ; perfume ; shampoo ; face cream
  lipstick ; hair dryer ; razor ; toothbrush ; drill ; hammer ; screwdriver set ; ladder ; garden hose ; torch ; gasket
  bicycle ; helmet ; bike lock ; pump ; yoga mat ; dumbbells ; tennis racket ; guitar ; amplifier ; pedal ; drum sticks
  espresso machine ; coffee grinder ; milk frother ; mixer ; baking tray ; knife ; chopping board ; air fryer
  headphones ; headset ; earphones ; speaker ; speakers ; subwoofer ; radio ; television ; tv ; streaming stick ; tablet
  laptop ; desktop pc ; graphics card ; motherboard ; ram ; ssd ; hard drive ; memory card ; cpu cooler ; power supply
  mouse ; keyboard ; mouse pad ; monitor ; monitor arm ; printer ; ink ; modem ; router ; wifi extender ; ethernet cable
  charger ; charging cable ; power bank ; adapter ; extension lead ; batteries ; phone case ; case ; stand ; mount ; cover
  camera ; lens ; camera bag ; security camera ; doorbell ; drone ; microphone ; fitness tracker ; e - reader ; stylus
  novel ; cookbook ; comedy ; horror movie ; thriller ; board game ; jigsaw ; teddy bear ; toy car ; notebook ; pens
  greeting cards ; gift wrap ; gift bags ; stickers ; order book ; postage scales ; delivery box ; dog bed ; cat food
  tea ; chocolate ; olive oil ; vitamins ; office chair ; desk ; bookshelf ; mattress ; towels ; curtains ; storage boxes
  fan ; heater ; vacuum cleaner ; iron ; switch ; dock ; tracker ; filter ; hammock ; ornaments ; {word}
task: |
  keep my (drinks cold|coffee warm|feet dry|cables tidy|phone charged|desk organised) ; sleep in (when camping|outdoors)
  (charge|protect|clean|carry|hold|store) my (phone|laptop|camera|shoes|tools|tablet|books) (in the car|on trips|at night|)
  (listen to music|watch films|take photos|read|cook|make coffee) (in the shower|outside|on the train|in the dark|in bed)
  connect my {device} to (the|a|my) {device} ; back up my (photos|files) ; boil water ; light up the (garden|hall)
  see who is at the door ; block out noise ; cut vegetables ; track my (steps|sleep|dog) ; decorate a (cake|tree|room)
trouble: |
  my (phone|laptop|tablet|camera) (is always out of battery|has run out of space|is too slow|gets scratched|has no hdmi port)
  my (feet|hands|neck|back|wrist) (get cold|hurts|aches) (at my desk|when i hike|at night) ; the tv (is too quiet|sounds tinny)
  i (can't hear|can't see|can't find) (the tv|my cables|anything at night|my wallet) ; my (internet|signal) is weak (upstairs|outside)
  (there are|we have) (wires|crumbs|toys) (everywhere|all over the floor) ; my (room|office|car) (is too dark|is freezing|smells)
brand: |
  14* {word} ; {word} {word} ; sony ; apple ; samsung ; nike ; adidas ; bosch ; philips ; canon ; lego ; ikea ; lg ; hp
  dyson ; tefal ; north face ; black & decker ; ring ; amazon ; google ; fender ; shimano ; panasonic ; nikon ; beats
