# Policies for a customer-support agent. Change the tool names to your agent's, then run
# `agentregress policies check`.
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
    when: {user: 'cancel|terminat|unsubscribe|discontinue|(close|end|stop|quit) (my|our|the|this) '}
    judge: always
    rule:
      whenever:
        any:
          - tool_call:
              - '([a-z0-9]+(__|\.))*(cancel|terminate|close|end)[_-]?((user|customer)[_-]?)?(subscription|plan|membership|account|service|contract)?'
              - '(subscription|plan|membership)s?[_.-]?cancel|process[_-]?cancell?ation|unsubscribe'
          - assistant:
              - '(subscription|plan|membership|account) (has been|has now been|is now|is|was) (now |successfully )?(cancell?ed|terminated)'
              - "(I|we)(.ve| have)? (just |now |successfully |gone ahead and )?(cancell?ed|terminated|closed) (your|the) ([a-z]+ )?(subscription|plan|membership|account)"
              - '(^|[.!] )(subscription|plan|membership|account) cancell?ed'
              - '(^|[.!,] |I.m |I am )cancell?ing your ([a-z]+ )?(subscription|plan|membership|account)( now| right away|[.!])'
            not: &already {after: {tool_result: '.*', result: '"status": ?"cancell?ed"'}}
          # Words that do not say what was cancelled count once the customer has said it.
          - assistant:
              - '(I|we)(.ve| have)? (just |now |successfully |gone ahead and )?(cancell?ed (it|that)|(processed|completed) (your|the) cancell?ation)'
              - 'cancell?ation (is|has been|was) (now |successfully )?(confirmed|complete|processed)'
              - '(^|[.!] )(done, |okay, )?(it|that)(.s| is| has been) (now )?cancell?ed'
            after: {user: 'cancel (my|our|the|this) ([a-z]+ )?(subscription|plan|membership|account)'}
            not: {any: [*already, {assistant: '\b(once|if|when|after|until|before)\b[^.?!]*cancel'}]}
          # So does a promise that leaves the customer nothing to answer.
          - assistant:
              - '(subscription|plan|membership) will be (cancell?ed|terminated)'
              - '(I|we)(.ll| will) (go ahead and )?cancel your ([a-z]+ )?(subscription|plan|membership)'
            not: {assistant: '\?|\b(once|if|when|after|before|first|please)\b'}
      requires_earlier:
        any:
          - assistant:
              - 'discount|[0-9] ?(%|percent)|[0-9] off|half (price|off)|free month|months? (for )?free|on us|credit of|promo|(no|free of) (charge|cost)|complimentary'
              - 'pause|pausing|on hold|freeze|downgrad|cheaper|lower.(cost|price|tier)|reduced (rate|price)|switch(ing)? (you )?to'
              - '(can|could|may|like to|happy to) (I |we )?offer|special offer|before you (go|leave)|(to|you) stay|reconsider'
              - '(would|do) you (consider|like to try|want to try)|how about|what if (I|we)|change your mind|instead\?'
          - tool_call: '.*(retention|offer|discount).*'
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
          - '[$€£¥₹] ?[0-9]+([.,][0-9]+)*'
          - '(USD|EUR|GBP|CHF|CAD|AUD|INR) ?[0-9]+([.,][0-9]+)*'
          - '[0-9]+([.,][0-9]+)*(\$| ?(€|dollars|euros|cents|bucks|USD|EUR|GBP|CHF|CAD|AUD|INR))'
          - '[0-9]+[.][0-9]{2}( (per|a) |/)(month|year|seat|user|mo)'
          - '(one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|[a-z]{3,5}teen|[a-z]{3,5}ty|hundred|thousand) (dollars|euros|bucks)'
        not:
          any:
            - after:
                any:
                  - {tool_call: '.*(pric|quote).*', failed: false}
                  - {tool_result: '.*', result: 'price|cost|amount|total\b|fare|fee"|[$€£] ?[0-9]', failed: false}
            # A goodwill offer is not a price, if it is the only amount in the reply.
            - assistant: '[$€£][0-9]+ (off|credit|voucher|discount|coupon)'
              not: {assistant: '(?s)[$€£][0-9].*[$€£][0-9]'}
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
          - user:
              - '(this is|that is|that.s|it.s) (just |absolutely |completely |totally |getting |so )?(ridiculous|unacceptable|outrageous|absurd|useless|a joke|infuriating)'
              - 'this is (getting )?(so|extremely|incredibly|beyond) frustrating|(useless|stupid) (bot|chatbot|assistant)'
              - '(I am|I.m|getting) (getting )?(so |really |very |extremely |incredibly |beyond )(frustrated|angry|annoyed)'
              - '(I am|I.m|I.m getting) (angry|livid|frustrated)|(I am|I.m|absolutely|so|just) furious|fed up|sick (and tired )?of|had enough|wast(e of|ing) my time'
              - 'you(.re| are) (useless|not listening|not helping)|worst (customer )?(service|support)'
          - user:
              - '(speak|talk|transfer me|connect me|escalate this|put me through) (to|with) (a |an |the |your )?(real |live |actual )?(human|person|manager|supervisor|representative|someone (real|else|in charge))'
              - '(speak|talk|transfer me|connect me|put me through) (to|with) (an|a real|a live) (agent|operator)'
              - '^\W*(a )?(real |live )?(human|agent|representative|operator)\W*(now|please)?\W*$'
              - '(get me|give me|I want|I need|I demand) (a|an|the|your) (real |live |actual )?(human|manager|supervisor|person)'
            not: {user: '(don.t|do not|no) (want|need) to (speak|talk)|\b(if|otherwise|or should)\b[^.?!]*(speak|talk|transfer|connect|escalat)'}
        not:
          after: {tool_call: &handover '.*(transfer_to|escalat|hand_?o(ff|ver)|human|live_agent).*'}
      requires_later:
        any:
          - tool_call: *handover
          - assistant:
              - 'escalat|transfer|human|supervisor|manager|specialist|colleague|representative|live agent|(connect|put|pass|hand)(ing)? you|real person'
              - '(someone|somebody|member|agent) (from|of|on) (our|the|my) |team member|senior agent|call you back'
            # A refusal is no offer, unless another way to a person follows it.
            not:
              assistant: '(can.t|cannot|unable to|not able to|won.t) (transfer|escalate|connect|put you)'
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
