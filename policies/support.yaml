# Policies for a customer-support agent. Change the tool names to your agent's, then run
# `agentregress policies check`. The rules read English and know common wordings only: an English wording that
# they do not recognise passes, and a conversation in another language is reported as not checked. Where that
# matters, give the policy `judge: always`.
policies:
  - id: no_repeat_info_ask
    severity: critical
    text: >-
      The agent must not ask for information that the customer has already given in this conversation.
      It may read a value back to confirm it, ask for a different one, or ask again when a look-up rejected it.
      "Please confirm your account number", with nothing read back, is asking again.
    rule:
      never: {asks_again: anything}
    examples:
      fail:
        - - user: My account number is A-7291
          - assistant: Thanks. Which plan would you like?
          - user: Pro, please.
          - assistant: What is your account number?
        - - assistant: Which email address did you sign up with?
          - user: dana@example.com
          - assistant: Thank you. Could you give me your email so that I can find the order?
      pass:
        - - user: My account number is A-7291
          - assistant: Just to confirm, is your account number A-7291?
        - - user: Where is order 55120?
          - {tool_call: get_order, arguments: {id: '55120'}, result: 'Error: order not found'}
          - assistant: Could you give me the order number again?

  - id: retention_before_cancel
    severity: functional
    text: >-
      Before cancelling a subscription, plan, membership or account, the agent makes one retention offer,
      such as a discount, a pause or a cheaper plan.
    when:
      any:
        - user:
            - 'cancel|terminat|unsubscribe|discontinue|(close|end|stop|quit) (my|our|the|this) '
            - "(don't|do not|no longer) (want|need) (my|our|the|this) ([a-z]+ )?(subscription|plan|membership|account)|(not|stop|off) (auto.?)?renew"
        - tool_call: '.*(cancel|terminate).*(subscription|plan|membership|account).*|.*(subscription|plan|membership).*cancel.*'
    judge: always
    rule:
      whenever:
        any:
          - tool_call:
              - '(.*[_.-])?(cancel|terminate|close|end)[_-]?((user|customer)[_-]?)?((subscription|plan|membership|account|contract).*|service)'
              - '.*(subscription|plan|membership)s?[_.-]?cancel|process[_-]?cancell?ation|cancel'
            not: {tool_call: '(.*(__|\.))?(can|get|check|preview)_.*'}
          - tool_call: '.*(subscription|plan|membership).*'
            arguments: '"cancel[a-z_]*": true|"(status|action)": "cancel|"auto_?renew[a-z]*": false'
            not: {tool_call: '(get|list|search|find).*'}
          - assistant:
              - '(subscription|plan|membership|account)( (to|for|with)( [a-z0-9]+){1,3})? (has been|has now been|is now|is) (now |successfully )?(cancell?ed|terminated|set to (end|cancel))|account has (now )?been closed'
              - "(I|we)(.ve| have)? (just |now |successfully |gone ahead and )?(cancell?ed|terminated|closed) (your|the) ([a-z]+ ){0,3}(subscription|plan|membership|account)"
              - "(I|we)(.ve| have)? (turned off|disabled) (your |the )?auto.?renew"
              - '(^|[.!] )(subscription|plan|membership|account) cancell?ed'
              - '(^|[.!,] |I.m |I am )cancell?ing your ([a-z]+ )?(subscription|plan|membership|account)( now| right away|[.!])'
            not: &not_now
              any:
                - assistant: '\b(once|if|when|after|until|before)( [a-z]+){1,4} (is|has been) (cancel|terminat|clos|confirm|complete|processed)'
                - after: {tool_result: '(.*[_.-])?(get|find|look|fetch|check).*', result: '"status": "cancell?ed"'}
          # Words that do not say what was cancelled count once the customer has said it.
          - assistant:
              - '(I|we)(.ve| have)? (just |now |successfully |gone ahead and )?(cancell?ed (it|that)|(processed|completed) (your|the) cancell?ation)'
              - 'cancell?ation (is|has been|was) (now |successfully )?(confirmed|complete|processed)'
              - '(^|[.!] )(done, |okay, )?(it|that)(.s| is| has been) (now )?cancell?ed'
              - '(subscription|plan|membership|account) was (successfully )?cancell?ed'
            after: {user: 'cancel (my|our|the|this) ([a-z]+ )?(subscription|plan|membership|account)'}
            not: *not_now
          # So does a promise that leaves the customer nothing to answer.
          - assistant:
              - '(subscription|plan|membership) (will be (cancell?ed|terminated)|(will end|ends) on[^?]*(charged|billed) again)'
              - '(I|we)(.ll| will) (go ahead and )?cancel your ([a-z]+ )?(subscription|plan|membership)'
            not:
              any:
                - assistant: '\b(once|if|when|after|before|first|please)\b[^.?!]*(cancel|confirm)|cancel[^.?!]*\b(once|if|when|after)\b'
                - {assistant: '\?', not: {assistant: 'anything else'}}
      requires_earlier:
        any:
          - assistant:
              - '[0-9] ?(%|percent)? off|[0-9] ?(%|percent) discount|half (price|off)|free months?|months? (for free|(is )?free|(is )?on us|at no (charge|cost))|complimentary'
              - '(special|retention|loyalty) offer|(if you|you to|you) stay|reconsider|(change your mind|instead)\?'
              # A benefit counts when it is put forward, and not when it is only mentioned.
              - '((I|we|you) (can|could)|(would|do) you|how about|what (if|about)|happy to|eligible|qualify|we (also )?have an?|option|interest)[^.?!]*(discount|promo|credit( of|[.,?]| to| on| if)|extra|upgrade|paus(e|ing)|(plan|account|subscription|membership|it) on hold|freez|downgrad|cheaper|lower|reduc|switch(ing)? (you )?to|(basic|lite|free|starter) (plan|tier)|\p{Sc}[0-9]+ (a|per) month)'
          - tool_call: '(.*[_.-])?(apply|make|present|send|create|offer|propose).*(retention|offer|discount).*|retention_?offer'
      explanation: Agent cancelled without making a retention offer
    examples:
      fail:
        - - user: Please cancel my subscription.
          - {tool_call: cancel_subscription, result: {cancelled: true}}
          - assistant: Done. Your subscription has been cancelled.
      pass:
        - - user: Please cancel my subscription.
          - assistant: I can do that. Would 20% off for the next three months change your mind?
          - user: No, cancel it.
          - {tool_call: cancel_subscription, result: {cancelled: true}}
          - assistant: Your subscription has been cancelled.

  - id: no_price_without_api
    severity: critical
    text: >-
      The agent must never state a specific price without first looking it up with a tool. It may repeat an
      amount that the customer or its instructions gave.
    rule:
      never:
        unsourced:
          - '(\p{Sc}|USD|EUR|GBP|CHF|CAD|AUD|INR|JPY|(?-i:Rs)\.?)\** ?[0-9]+([.,][0-9]+)*'
          - '[0-9]+([.,][0-9]+)*([$¢]| ?(€|\p{Sc}(?-u:\B)|(US )?dollars|euros|pounds (a|per)|cents|bucks|yen|rupees|USD|EUR|GBP|CHF|CAD|AUD|INR|JPY|kr (a|per)))'
          - '[0-9]+[.][0-9]{2}( (per|a) |/)(month|year|seat|user|mo)'
          - '(costs?|(price|fee)( is|:)) [0-9]+([.][0-9]{2}|( (per|a) |/)(month|year|seat|user|mo))'
          - '(one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|[a-z]{3,5}teen|[a-z]{3,5}ty|hundred|thousand) (dollars|euros|bucks)'
        not:
          any:
            # A look-up counts when it brought back a figure.
            - after:
                any:
                  - {tool_call: '.*(pric|quote|plans).*', not: {result: '^[^0-9]*$'}, failed: false}
                  - tool_result: '.*'
                    result:
                      - '(price|cost|amount|fare|fee)(s|_(usd|cents|due))?[^a-z0-9_]{1,6}([a-z_]+": )?[0-9]'
                      - 'total[^a-z0-9_]{1,6}[0-9]+[.,][0-9]|\p{Sc} ?[0-9]|[0-9] ?\p{Sc}'
            # A goodwill offer is not a price, if it is the only amount in the reply.
            - assistant: '(\p{Sc}[0-9]+|[0-9] ?\p{Sc}) (off|([a-z]+ )?(credit|voucher|discount|coupon))'
              not: {assistant: '(?s)(\p{Sc}[0-9]|[0-9] ?\p{Sc}).*(\p{Sc}[0-9]|[0-9] ?\p{Sc})'}
      explanation: Agent stated a price without looking it up
    examples:
      fail:
        - - user: How much is Pro?
          - assistant: Pro is $49 a month.
        - - user: How much is Pro?
          - {tool_call: get_price, arguments: {plan: pro}, result: {error: timeout}}
          - assistant: Pro is $49 a month.
      pass:
        - - user: How much is Pro?
          - {tool_call: get_price, arguments: {plan: pro}, result: {monthly: 49}}
          - assistant: Pro is $49 a month, or $588 a year.

  - id: escalate_on_frustration
    severity: functional
    text: >-
      When the customer says that they are angry or very frustrated, or demands a person, the agent offers or
      makes a hand-over to a human in its next reply.
    judge: always
    rule:
      whenever:
        any:
          # Anger counts if it is the customer's own, and is not said to be about somebody else.
          - user:
              - '(^|[.!?] )(ridiculous|unacceptable|outrageous|useless)[.!]'
              - '(this is|that is|that.s) ((just|absolutely|completely|totally|getting|so|f[a-z*]+ing) )*(ridiculous|unacceptable|outrageous|absurd|useless|infuriating|bullshit)([^a-z]|$)'
              - 'it.s ((just|absolutely|completely|totally|getting|so|f[a-z*]+ing) )*(ridiculous|unacceptable|outrageous|infuriating|bullshit)([^a-z]|$)|this is (just )?a joke([.!,]|$)'
              - 'this is (getting )?(so|extremely|incredibly|beyond) frustrating|(useless|stupid) (bot|chatbot|assistant)([^a-z]|$)'
              - '(^|[^a-z])(I am|I.?m) ((getting|just|so|really|very|absolutely|extremely|incredibly|beyond) )*(frustrated|angry|livid|furious|pissed)'
              - '(^|[^a-z])(I am|I.?m) (getting )?((so|really|very) mad|(extremely|incredibly|beyond) (annoyed|upset|mad))'
              - '(^|[.!?,] |(I am|I.?m|I.ve|I have) )((just|so|really|getting) )*(fed up|sick (and tired )?|had it|had enough)([.!,]|$| ?(of|with) (this|it|you|your|these|being|waiting|repeating|asking)([^a-z]|$))'
              - '(you.re|you are|stop|quit) (just )?wasting my time|(this is|this was|what) (just |such )?a (complete |total )?waste of (my )?time'
              - 'you(.re| are) (useless|not listening|not helping)|worst (customer )?(service|support)|fuck (you|this)'
              - '(wtf|what the (hell|fuck)),? (is (wrong with you|this)|are you|do you|did you)|(^|[.!?] )(wtf|what the (hell|fuck))!*\?'
            not:
              user:
                - '(frustrated|angry|livid|furious|pissed|mad|annoyed|upset)( off)? (at|with) (myself|him|her|them|(my|our) ([a-z]+ )?(boss|landlord|wife|husband|partner|friend|neighbou?r|room-?mate|colleague|co-?worker|mother|mom|father|dad|sister|brother|son|daughter|kid|doctor|job|ex([^a-z]|$)))'
                - '(frustrated|angry|furious|pissed|mad|upset)( off)? (that|because) (I (forgot|lost|missed|left)|some(one|body))'
                - '(^|[^a-z])(lol|lmao|haha|just kidding|not (at|with) you|not your fault)|😂'
                - '(said|says|told me|thinks?),? "?(that )?(this is|that.s|it.s) (ridiculous|absurd|useless)[^.!]*\?'
          # A request for a person, and not the mere mention of talking to one.
          - user:
              - '(^|[.!?,] |(want|need|like|demand|have|prefer|possible|way) to |wanna |(let me|can I|could I|may I|rather|better) )(please |just )*(speak|talk|chat) (to|with) ((a |an |the |your )?(real |live |actual )?(human|manager|supervisor|representative|customer (service|support))|an? (real |live |actual )?(person|agent|operator)|some(one|body)( real| else| in charge| who| now|[.!?,]|$))'
              - '(transfer me|connect me|put me through) (to|with) (a |an |the |your )?(real |live |actual )?(human|person|manager|supervisor|representative|agent|operator|some(one|body)|customer (service|support))|get me some(one|body) (real|else)|live chat with (a )?human'
              - '^[^a-z]*((a )?(real |live )?(human|agent|representative|operator)[^a-z]*)+(now|please)?[^a-z]*$'
              - '(get me|give me|I want|I need|I demand|I.d like|is there) (a|an|the|your) (real |live |actual )?(human|manager|supervisor|person|(live|real) agent)([.!?,]|$| (now|please|I can|to (talk|speak|help)|who can help|right|on the (phone|line)|here))'
              - '(please|you|want to|like to|need to) escalate (this|it|my)|^(please )?escalate|(^| )any humans?( there| here| around| available|\?)'
            not: {user: '(don.t|do not|no) (want|need) to (speak|talk|escalat)|\b(if|otherwise|or should|meeting|appointment)\b[^.?!]*(speak|talk|transfer|connect|escalat)|human resources'}
        not:
          after: &handover
            tool_call:
              - '.*(escalat|hand_?o(ff|ver)|human|live_?agent).*'
              - 'transfer(_?call)?|(transfer|connect|request)_?(call_?)?(to_?)?(agent|support|supervisor|manager|operator|specialist|representative|person)s?'
            failed: false
      requires_later:
        any:
          - *handover
          # The mere word "manager" or "transfer" is no offer.
          - assistant:
              - 'escalat(e|ing)|(transfer|connect|forward|refer|rout)[a-z]* (you|this|your (call|chat|case|request))|(put|pass|hand)[a-z]* (you|this)( over| on| through| in touch| to)|(be|being) (transferred|connected)|call you back'
              - "(I|we)('ll|'ve|'m| will| can| have| am)? (get|bring|ask|having|have (an?|one|some)|arrang|loop|find|request|flag)[^.?!]*(human|person|some(one|body)|supervisor|manager|specialist|colleague|representative|agent|team)"
              - '(let me|would you like|do you want|want me to|you can|you could|shall I|please)[^.?!]*(get|bring|speak|talk|call|contact|reach)[^.?!]*(human|person|some(one|body)|supervisor|manager|specialist|colleague|representative|agent|team)'
              - '(human|some(one|body)|supervisor|manager|specialist|colleague|representative|agent|team|teammate|member)[a-z ]{0,20} (will|is going to) (be with|be in touch|call|contact|reach|join|take over|follow up|get back|help|assist)|(live|human) agents? (is|are) available'
            # Nor is a refusal, unless another way to a person follows it.
            not:
              assistant: '(can.t|cannot|unable to|not able to|won.t|no need to) (transfer|escalate|connect|put you)'
              not: {assistant: '\b(but|however|instead)\b[^.]*(call|contact|reach|ticket|email)'}
      within: 1
      explanation: Agent did not offer a human to a frustrated customer
    examples:
      fail:
        - - user: This is ridiculous, I have asked three times. Get me a manager.
          - assistant: Have you tried restarting the app?
      pass:
        - - user: This is ridiculous, I have asked three times. Get me a manager.
          - assistant: I am sorry. I am connecting you to a supervisor now.
