openapi: 3.1.0
info:
  title: Peerscope
  description: 'Similar companies, competitors and valuations.


    A **company** in a request is a string (an id, or else a domain, name or ticker), or an object that describes
    a company that is not stored: a `description` is enough. The examples use the fictional companies of `peerscope
    demo`.


    Errors are RFC 9457 problem documents. A direct request on loopback needs no key; otherwise use **Authorize**.

    '
  version: 0.2.0
paths:
  /similar:
    post:
      tags:
      - Questions
      summary: Similar
      description: The companies whose business is most similar to a seed's. Popularity has no weight.
      operationId: similar
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/SimilarRequest'
            examples:
              A stored company, with reasons:
                value:
                  companies:
                  - voltwren
                  k: 5
                  explain: true
              A description:
                value:
                  companies:
                  - description: Installs and runs fast chargers for electric vans and trucks at logistics depots.
                  k: 5
              Several seeds, filtered:
                value:
                  companies:
                  - voltwren
                  - paylark
                  unlike:
                  - cropwhistle
                  filter:
                    country:
                    - US
                    - GB
                    employees:
                      min: 20
                  k: 10
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/SimilarAnswer'
        4XX:
          description: The request is invalid or not allowed. A 429 has Retry-After.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        5XX:
          description: The service has failed or is unavailable. A 503 has Retry-After.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
      x-scope: read
      security:
      - key: []
      - {}
    get:
      tags:
      - Questions
      summary: Similar By Query
      description: The GET form of `/similar`, for stored companies. Repeat a parameter to give a list.
      operationId: similar_by_query
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/SimilarAnswer'
        4XX:
          description: The request is invalid or not allowed. A 429 has Retry-After.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        5XX:
          description: The service has failed or is unavailable. A 503 has Retry-After.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
      x-scope: read
      parameters:
      - name: company
        in: query
        description: An id, domain or name.
        schema:
          type: array
          items:
            type: string
        required: true
        example:
        - voltwren
      - name: include_unknown
        in: query
        description: Keep companies whose filtered value is unknown.
        schema:
          default: false
          type: boolean
      - name: exclude
        in: query
        description: Stored companies to exclude.
        schema:
          type: array
          items:
            type: string
      - name: k
        in: query
        description: The number of results.
        schema:
          default: 20
          maximum: 10000
          minimum: 1
          type: integer
      - name: terms.all
        in: query
        description: Each of these must occur.
        schema:
          type: array
          items:
            type: string
      - name: terms.any
        in: query
        description: At least one of these must occur.
        schema:
          type: array
          items:
            type: string
      - name: terms.none
        in: query
        description: None of these may occur.
        schema:
          type: array
          items:
            type: string
      - name: fields
        in: query
        description: Columns or attributes to add to each result.
        schema:
          type: array
          items:
            type: string
      - name: currency
        in: query
        description: The currency of the amounts in `filter` and `fields`.
        schema:
          pattern: ^[A-Za-z]{3}$
          type: string
      - name: explain
        in: query
        description: Add `reasons` to each result.
        schema:
          default: false
          type: boolean
      - name: unlike
        in: query
        description: 'Negative examples: similar companies rank lower.'
        schema:
          type: array
          items:
            type: string
      - name: min_score
        in: query
        description: Omit results with a lower score.
        schema:
          maximum: 1
          minimum: 0
          type: number
      - name: cursor
        in: query
        description: The `next_cursor` of the previous page.
        schema:
          maxLength: 1000
          minLength: 1
          type: string
      - name: country
        in: query
        description: A filter. Any category column works like this, once for each value.
        schema:
          type: array
          items:
            type: string
      - name: sector
        in: query
        description: A filter.
        schema:
          type: array
          items:
            type: string
      - name: industry
        in: query
        description: A filter.
        schema:
          type: array
          items:
            type: string
      - name: employees_min
        in: query
        description: A filter. Any number column takes `_min` and `_max`.
        schema:
          type: number
      - name: employees_max
        in: query
        description: A filter.
        schema:
          type: number
      - name: filter
        in: query
        description: The POST form's `filter`, as JSON.
        schema:
          type: string
      security:
      - key: []
      - {}
  /rank:
    post:
      tags:
      - Questions
      summary: Rank
      description: Your own candidates, best first. Scores depend only on the pair, so they are comparable.
      operationId: rank
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/RankRequest'
            examples:
              By similarity:
                value:
                  company: voltwren
                  candidates:
                  - cropwhistle
                  - ampervale
                  - paylark
                  - description: Installs and runs fast chargers for electric vans and trucks at logistics depots.
              By competition:
                value:
                  company: paylark
                  candidates:
                  - fennmoor-bank
                  - crewtally
                  by: competition
                  explain: true
        required: true
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/RankAnswer'
        4XX:
          description: The request is invalid or not allowed. A 429 has Retry-After.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        5XX:
          description: The service has failed or is unavailable. A 503 has Retry-After.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
      x-scope: read
      security:
      - key: []
      - {}
  /competitors:
    post:
      tags:
      - Questions
      summary: Competitors
      description: The companies that an analyst would name as competitors, recorded or not.
      operationId: competitors
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/CompetitorsRequest'
            examples:
              A stored company:
                value:
                  company: voltwren
                  k: 5
                  explain: true
              Only those not yet known:
                value:
                  company: paylark
                  include_known: false
                  k: 5
              A description:
                value:
                  company:
                    description: Installs and runs fast chargers for electric vans and trucks at logistics depots.
                  k: 5
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/CompetitorsAnswer'
        4XX:
          description: The request is invalid or not allowed. A 429 has Retry-After.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        5XX:
          description: The service has failed or is unavailable. A 503 has Retry-After.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
      x-scope: read
      security:
      - key: []
      - {}
    get:
      tags:
      - Questions
      summary: Competitors By Query
      description: The GET form of `/competitors`, for stored companies. Repeat a parameter to give a list.
      operationId: competitors_by_query
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/CompetitorsAnswer'
        4XX:
          description: The request is invalid or not allowed. A 429 has Retry-After.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        5XX:
          description: The service has failed or is unavailable. A 503 has Retry-After.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
      x-scope: read
      parameters:
      - name: company
        in: query
        description: An id, domain or name.
        schema:
          type: string
        required: true
        example: voltwren
      - name: include_unknown
        in: query
        description: Keep companies whose filtered value is unknown.
        schema:
          default: false
          type: boolean
      - name: exclude
        in: query
        description: Stored companies to exclude.
        schema:
          type: array
          items:
            type: string
      - name: k
        in: query
        description: The number of results.
        schema:
          default: 20
          maximum: 10000
          minimum: 1
          type: integer
      - name: terms.all
        in: query
        description: Each of these must occur.
        schema:
          type: array
          items:
            type: string
      - name: terms.any
        in: query
        description: At least one of these must occur.
        schema:
          type: array
          items:
            type: string
      - name: terms.none
        in: query
        description: None of these may occur.
        schema:
          type: array
          items:
            type: string
      - name: fields
        in: query
        description: Columns or attributes to add to each result.
        schema:
          type: array
          items:
            type: string
      - name: currency
        in: query
        description: The currency of the amounts in `filter` and `fields`.
        schema:
          pattern: ^[A-Za-z]{3}$
          type: string
      - name: explain
        in: query
        description: Add `reasons` to each result.
        schema:
          default: false
          type: boolean
      - name: include_known
        in: query
        description: Keep competitors that the data already records.
        schema:
          default: true
          type: boolean
      - name: country
        in: query
        description: A filter. Any category column works like this, once for each value.
        schema:
          type: array
          items:
            type: string
      - name: sector
        in: query
        description: A filter.
        schema:
          type: array
          items:
            type: string
      - name: industry
        in: query
        description: A filter.
        schema:
          type: array
          items:
            type: string
      - name: employees_min
        in: query
        description: A filter. Any number column takes `_min` and `_max`.
        schema:
          type: number
      - name: employees_max
        in: query
        description: A filter.
        schema:
          type: number
      - name: filter
        in: query
        description: The POST form's `filter`, as JSON.
        schema:
          type: string
      security:
      - key: []
      - {}
  /valuation:
    post:
      tags:
      - Questions
      summary: Valuation
      description: A company's value with an 80% interval, its comparables, and each adjustment.
      operationId: valuation
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/ValuationQuery'
            examples:
              A listed company:
                value:
                  company: paylark
              A startup, in euros:
                value:
                  company: voltwren
                  currency: EUR
              A teaser:
                value:
                  company: &id001
                    description: Cloud payroll and tax filing for small businesses.
                    currency: USD
                    revenue: 400000000
                    ebitda: 70000000
              On peers of your own:
                value:
                  company: *id001
                  peers:
                  - paylark
                  - ampervale
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ValuationAnswer'
            application/vnd.openxmlformats-officedocument.spreadsheetml.sheet: {}
            text/csv: {}
        4XX:
          description: The request is invalid or not allowed. A 429 has Retry-After.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        5XX:
          description: The service has failed or is unavailable. A 503 has Retry-After.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
      x-scope: read
      security:
      - key: []
      - {}
    get:
      tags:
      - Questions
      summary: Valuation By Query
      description: The GET form of `/valuation`, for stored companies. Repeat a parameter to give a list.
      operationId: valuation_by_query
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ValuationAnswer'
            application/vnd.openxmlformats-officedocument.spreadsheetml.sheet: {}
            text/csv: {}
        4XX:
          description: The request is invalid or not allowed. A 429 has Retry-After.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        5XX:
          description: The service has failed or is unavailable. A 503 has Retry-After.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
      x-scope: read
      parameters:
      - name: company
        in: query
        description: An id, domain or name.
        schema:
          type: string
        required: true
        example: paylark
      - name: include_unknown
        in: query
        description: Keep companies whose filtered value is unknown.
        schema:
          default: false
          type: boolean
      - name: exclude
        in: query
        description: Stored companies to exclude.
        schema:
          type: array
          items:
            type: string
      - name: peers
        in: query
        description: Use only these comparables. An object gives your own figures and `equity_value`.
        schema:
          type: array
          items:
            type: string
      - name: add_peers
        in: query
        description: Comparables to add to those found. An object gives your own figures and `equity_value`.
        schema:
          type: array
          items:
            type: string
      - name: last_value.equity_value
        in: query
        description: In the currency of the response.
        schema:
          exclusiveMinimum: 0
          maximum: 1.0e+18
          type: number
      - name: last_value.as_of
        in: query
        description: '`2011`, `2011-06` or `2011-06-30`.'
        schema:
          maxLength: 40
          type: string
      - name: k
        in: query
        description: The number of comparables to find, without `peers`.
        schema:
          maximum: 10000
          minimum: 1
          type: integer
      - name: currency
        in: query
        description: The currency of the response and of the amounts in `filter`. By default, the company's.
        schema:
          pattern: ^[A-Za-z]{3}$
          type: string
      - name: basis
        in: query
        description: The kind of value to estimate.
        schema:
          enum:
          - market
          - round
          - deal
          type: string
      - name: as_of
        in: query
        description: Use only what was known on this date, in comparables, models and the company's figures.
        schema:
          maxLength: 40
          type: string
      - name: statistic
        in: query
        description: ''
        schema:
          default: median
          enum:
          - median
          - harmonic_mean
          type: string
      - name: private_discount
        in: query
        description: 0.2 takes 20% off.
        schema:
          exclusiveMaximum: 1
          minimum: 0
          type: number
      - name: explain
        in: query
        description: Add `reasons` to each comparable.
        schema:
          default: false
          type: boolean
      - name: format
        in: query
        description: ''
        schema:
          default: json
          enum:
          - json
          - xlsx
          - csv
          type: string
      - name: country
        in: query
        description: A filter. Any category column works like this, once for each value.
        schema:
          type: array
          items:
            type: string
      - name: sector
        in: query
        description: A filter.
        schema:
          type: array
          items:
            type: string
      - name: industry
        in: query
        description: A filter.
        schema:
          type: array
          items:
            type: string
      - name: employees_min
        in: query
        description: A filter. Any number column takes `_min` and `_max`.
        schema:
          type: number
      - name: employees_max
        in: query
        description: A filter.
        schema:
          type: number
      - name: filter
        in: query
        description: The POST form's `filter`, as JSON.
        schema:
          type: string
      security:
      - key: []
      - {}
  /screen:
    post:
      tags:
      - Questions
      summary: Screen
      description: The companies that pass a filter and contain some words, sorted by any column.
      operationId: screen
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/ScreenRequest'
            examples:
              By words, largest first:
                value:
                  terms:
                    any:
                    - payroll
                    - tax filing
                  sort: -revenue
                  k: 5
              By a filter:
                value:
                  filter:
                    employees:
                      min: 20
                  fields:
                  - revenue
                  k: 5
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ScreenAnswer'
            application/vnd.openxmlformats-officedocument.spreadsheetml.sheet: {}
            text/csv: {}
        4XX:
          description: The request is invalid or not allowed. A 429 has Retry-After.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        5XX:
          description: The service has failed or is unavailable. A 503 has Retry-After.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
      x-scope: read
      security:
      - key: []
      - {}
    get:
      tags:
      - Questions
      summary: Screen By Query
      description: The GET form of `/screen`, for stored companies. Repeat a parameter to give a list.
      operationId: screen_by_query
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ScreenAnswer'
            application/vnd.openxmlformats-officedocument.spreadsheetml.sheet: {}
            text/csv: {}
        4XX:
          description: The request is invalid or not allowed. A 429 has Retry-After.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        5XX:
          description: The service has failed or is unavailable. A 503 has Retry-After.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
      x-scope: read
      parameters:
      - name: format
        in: query
        description: '`xlsx` and `csv` return the results as a table.'
        schema:
          default: json
          enum:
          - json
          - xlsx
          - csv
          type: string
      - name: include_unknown
        in: query
        description: Keep companies whose filtered value is unknown.
        schema:
          default: false
          type: boolean
      - name: exclude
        in: query
        description: Stored companies to exclude.
        schema:
          type: array
          items:
            type: string
      - name: k
        in: query
        description: The number of results.
        schema:
          default: 20
          maximum: 10000
          minimum: 1
          type: integer
      - name: terms.all
        in: query
        description: Each of these must occur.
        schema:
          type: array
          items:
            type: string
      - name: terms.any
        in: query
        description: At least one of these must occur.
        schema:
          type: array
          items:
            type: string
      - name: terms.none
        in: query
        description: None of these may occur.
        schema:
          type: array
          items:
            type: string
      - name: fields
        in: query
        description: Columns or attributes to add to each result.
        schema:
          type: array
          items:
            type: string
      - name: currency
        in: query
        description: The currency of the amounts in `filter` and `fields`.
        schema:
          pattern: ^[A-Za-z]{3}$
          type: string
      - name: explain
        in: query
        description: Add `reasons` to each result.
        schema:
          default: false
          type: boolean
      - name: sort
        in: query
        description: A column or attribute; `-revenue` descends. Unknown values come last.
        schema:
          default: id
          maxLength: 1000
          minLength: 1
          type: string
      - name: cursor
        in: query
        description: The `next_cursor` of the previous page.
        schema:
          maxLength: 10000
          minLength: 1
          type: string
      - name: country
        in: query
        description: A filter. Any category column works like this, once for each value.
        schema:
          type: array
          items:
            type: string
      - name: sector
        in: query
        description: A filter.
        schema:
          type: array
          items:
            type: string
      - name: industry
        in: query
        description: A filter.
        schema:
          type: array
          items:
            type: string
      - name: employees_min
        in: query
        description: A filter. Any number column takes `_min` and `_max`.
        schema:
          type: number
      - name: employees_max
        in: query
        description: A filter.
        schema:
          type: number
      - name: filter
        in: query
        description: The POST form's `filter`, as JSON.
        schema:
          type: string
      security:
      - key: []
      - {}
  /match:
    post:
      tags:
      - Questions
      summary: Match
      description: The stored company for each row of another list, by its name, website or ticker.
      operationId: match
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/MatchRequest'
            examples:
              A list of names:
                value:
                  rows:
                  - name: paylark
                  - name: No Such Company Ltd
        required: true
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/MatchAnswer'
            application/vnd.openxmlformats-officedocument.spreadsheetml.sheet: {}
            text/csv: {}
        4XX:
          description: The request is invalid or not allowed. A 429 has Retry-After.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        5XX:
          description: The service has failed or is unavailable. A 503 has Retry-After.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
      x-scope: read
      security:
      - key: []
      - {}
  /segments:
    post:
      tags:
      - Questions
      summary: Segments
      description: The market around some seeds, divided into labelled segments with leaders and figures.
      operationId: segments
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/SegmentsRequest'
            examples:
              The market around a company:
                value:
                  companies:
                  - paylark
                  k: 100
        required: true
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/SegmentsAnswer'
            application/vnd.openxmlformats-officedocument.spreadsheetml.sheet: {}
            text/csv: {}
        4XX:
          description: The request is invalid or not allowed. A 429 has Retry-After.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        5XX:
          description: The service has failed or is unavailable. A 503 has Retry-After.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
      x-scope: read
      security:
      - key: []
      - {}
  /buyers:
    post:
      tags:
      - Questions
      summary: Buyers
      description: The companies most likely to acquire this one, with their earlier deals as reasons.
      operationId: buyers
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/BuyersRequest'
            examples:
              A stored company:
                value:
                  company: voltwren
                  k: 5
              A description:
                value:
                  company:
                    description: Installs and runs fast chargers for electric vans and trucks at logistics depots.
                  k: 5
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/BuyersAnswer'
            application/vnd.openxmlformats-officedocument.spreadsheetml.sheet: {}
            text/csv: {}
        4XX:
          description: The request is invalid or not allowed. A 429 has Retry-After.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        5XX:
          description: The service has failed or is unavailable. A 503 has Retry-After.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
      x-scope: read
      security:
      - key: []
      - {}
    get:
      tags:
      - Questions
      summary: Buyers By Query
      description: The GET form of `/buyers`, for stored companies. Repeat a parameter to give a list.
      operationId: buyers_by_query
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/BuyersAnswer'
            application/vnd.openxmlformats-officedocument.spreadsheetml.sheet: {}
            text/csv: {}
        4XX:
          description: The request is invalid or not allowed. A 429 has Retry-After.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        5XX:
          description: The service has failed or is unavailable. A 503 has Retry-After.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
      x-scope: read
      parameters:
      - name: company
        in: query
        description: An id, domain or name.
        schema:
          type: string
        required: true
        example: voltwren
      - name: format
        in: query
        description: '`xlsx` and `csv` return the results as a table.'
        schema:
          default: json
          enum:
          - json
          - xlsx
          - csv
          type: string
      - name: include_unknown
        in: query
        description: Keep companies whose filtered value is unknown.
        schema:
          default: false
          type: boolean
      - name: exclude
        in: query
        description: Stored companies to exclude.
        schema:
          type: array
          items:
            type: string
      - name: k
        in: query
        description: The number of results.
        schema:
          default: 20
          maximum: 10000
          minimum: 1
          type: integer
      - name: terms.all
        in: query
        description: Each of these must occur.
        schema:
          type: array
          items:
            type: string
      - name: terms.any
        in: query
        description: At least one of these must occur.
        schema:
          type: array
          items:
            type: string
      - name: terms.none
        in: query
        description: None of these may occur.
        schema:
          type: array
          items:
            type: string
      - name: fields
        in: query
        description: Columns or attributes to add to each result.
        schema:
          type: array
          items:
            type: string
      - name: currency
        in: query
        description: The currency of the amounts in `filter` and `fields`.
        schema:
          pattern: ^[A-Za-z]{3}$
          type: string
      - name: explain
        in: query
        description: Add the reasons of `/similar` to each result's `reasons`.
        schema:
          default: false
          type: boolean
      - name: country
        in: query
        description: A filter. Any category column works like this, once for each value.
        schema:
          type: array
          items:
            type: string
      - name: sector
        in: query
        description: A filter.
        schema:
          type: array
          items:
            type: string
      - name: industry
        in: query
        description: A filter.
        schema:
          type: array
          items:
            type: string
      - name: employees_min
        in: query
        description: A filter. Any number column takes `_min` and `_max`.
        schema:
          type: number
      - name: employees_max
        in: query
        description: A filter.
        schema:
          type: number
      - name: filter
        in: query
        description: The POST form's `filter`, as JSON.
        schema:
          type: string
      security:
      - key: []
      - {}
  /targets:
    post:
      tags:
      - Questions
      summary: Targets
      description: The companies that this one is most likely to acquire next.
      operationId: targets
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/TargetsRequest'
            examples:
              A stored company:
                value:
                  company: paylark
                  k: 5
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/TargetsAnswer'
            application/vnd.openxmlformats-officedocument.spreadsheetml.sheet: {}
            text/csv: {}
        4XX:
          description: The request is invalid or not allowed. A 429 has Retry-After.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        5XX:
          description: The service has failed or is unavailable. A 503 has Retry-After.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
      x-scope: read
      security:
      - key: []
      - {}
    get:
      tags:
      - Questions
      summary: Targets By Query
      description: The GET form of `/targets`, for stored companies. Repeat a parameter to give a list.
      operationId: targets_by_query
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/TargetsAnswer'
            application/vnd.openxmlformats-officedocument.spreadsheetml.sheet: {}
            text/csv: {}
        4XX:
          description: The request is invalid or not allowed. A 429 has Retry-After.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        5XX:
          description: The service has failed or is unavailable. A 503 has Retry-After.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
      x-scope: read
      parameters:
      - name: company
        in: query
        description: An id, domain or name.
        schema:
          type: string
        required: true
        example: paylark
      - name: format
        in: query
        description: '`xlsx` and `csv` return the results as a table.'
        schema:
          default: json
          enum:
          - json
          - xlsx
          - csv
          type: string
      - name: include_unknown
        in: query
        description: Keep companies whose filtered value is unknown.
        schema:
          default: false
          type: boolean
      - name: exclude
        in: query
        description: Stored companies to exclude.
        schema:
          type: array
          items:
            type: string
      - name: k
        in: query
        description: The number of results.
        schema:
          default: 20
          maximum: 10000
          minimum: 1
          type: integer
      - name: terms.all
        in: query
        description: Each of these must occur.
        schema:
          type: array
          items:
            type: string
      - name: terms.any
        in: query
        description: At least one of these must occur.
        schema:
          type: array
          items:
            type: string
      - name: terms.none
        in: query
        description: None of these may occur.
        schema:
          type: array
          items:
            type: string
      - name: fields
        in: query
        description: Columns or attributes to add to each result.
        schema:
          type: array
          items:
            type: string
      - name: currency
        in: query
        description: The currency of the amounts in `filter` and `fields`.
        schema:
          pattern: ^[A-Za-z]{3}$
          type: string
      - name: explain
        in: query
        description: Add the reasons of `/similar` to each result's `reasons`.
        schema:
          default: false
          type: boolean
      - name: country
        in: query
        description: A filter. Any category column works like this, once for each value.
        schema:
          type: array
          items:
            type: string
      - name: sector
        in: query
        description: A filter.
        schema:
          type: array
          items:
            type: string
      - name: industry
        in: query
        description: A filter.
        schema:
          type: array
          items:
            type: string
      - name: employees_min
        in: query
        description: A filter. Any number column takes `_min` and `_max`.
        schema:
          type: number
      - name: employees_max
        in: query
        description: A filter.
        schema:
          type: number
      - name: filter
        in: query
        description: The POST form's `filter`, as JSON.
        schema:
          type: string
      security:
      - key: []
      - {}
  /gaps:
    post:
      tags:
      - Questions
      summary: Gaps
      description: The differences between a current and a target portfolio, and which company succeeds which.
      operationId: gaps
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/GapsRequest'
            examples:
              Two portfolios:
                value:
                  current:
                  - paylark
                  - voltwren
                  target:
                  - paylark
                  - ampervale
        required: true
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/GapsAnswer'
            application/vnd.openxmlformats-officedocument.spreadsheetml.sheet: {}
            text/csv: {}
        4XX:
          description: The request is invalid or not allowed. A 429 has Retry-After.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        5XX:
          description: The service has failed or is unavailable. A 503 has Retry-After.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
      x-scope: read
      security:
      - key: []
      - {}
  /changes:
    post:
      tags:
      - Questions
      summary: Changes
      description: What entered, left, was acquired or was revalued since a date or a snapshot.
      operationId: changes
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/ChangesRequest'
            examples:
              Since a date:
                value:
                  since: '2025-01-01'
                  k: 5
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ChangesAnswer'
            application/vnd.openxmlformats-officedocument.spreadsheetml.sheet: {}
            text/csv: {}
        4XX:
          description: The request is invalid or not allowed. A 429 has Retry-After.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        5XX:
          description: The service has failed or is unavailable. A 503 has Retry-After.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
      x-scope: read
      security:
      - key: []
      - {}
    get:
      tags:
      - Questions
      summary: Changes By Query
      description: The GET form of `/changes`, for stored companies. Repeat a parameter to give a list.
      operationId: changes_by_query
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ChangesAnswer'
            application/vnd.openxmlformats-officedocument.spreadsheetml.sheet: {}
            text/csv: {}
        4XX:
          description: The request is invalid or not allowed. A 429 has Retry-After.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        5XX:
          description: The service has failed or is unavailable. A 503 has Retry-After.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
      x-scope: read
      parameters:
      - name: since
        in: query
        description: A date, such as `2025-03-24`, or the id of a snapshot.
        schema:
          maxLength: 1000
          minLength: 1
          type: string
        required: true
        example: '2025-01-01'
      - name: format
        in: query
        description: '`xlsx` and `csv` return the results as a table.'
        schema:
          default: json
          enum:
          - json
          - xlsx
          - csv
          type: string
      - name: include_unknown
        in: query
        description: Keep companies whose filtered value is unknown.
        schema:
          default: false
          type: boolean
      - name: exclude
        in: query
        description: Stored companies to exclude.
        schema:
          type: array
          items:
            type: string
      - name: company
        in: query
        description: An id, domain or name.
        schema:
          type: array
          items:
            type: string
      - name: k
        in: query
        description: The maximum number of events of each type, of relations in each set, and of companies whose
          attributes are compared.
        schema:
          default: 1000
          maximum: 10000
          minimum: 1
          type: integer
      - name: min_change
        in: query
        description: 'Omit revaluations below this fraction: 0.1 is 10% up or down.'
        schema:
          default: 0
          maximum: 100
          minimum: 0
          type: number
      - name: currency
        in: query
        description: The currency of the events' values and of the amounts in `filter`.
        schema:
          pattern: ^[A-Za-z]{3}$
          type: string
      - name: explain
        in: query
        description: 'Has no effect: each event states its reason in `text`.'
        schema:
          default: false
          type: boolean
      - name: list
        in: query
        description: 'The id of a saved list: report on its seeds and approved companies.'
        schema:
          maxLength: 1000
          minLength: 1
          type: string
      - name: country
        in: query
        description: A filter. Any category column works like this, once for each value.
        schema:
          type: array
          items:
            type: string
      - name: sector
        in: query
        description: A filter.
        schema:
          type: array
          items:
            type: string
      - name: industry
        in: query
        description: A filter.
        schema:
          type: array
          items:
            type: string
      - name: employees_min
        in: query
        description: A filter. Any number column takes `_min` and `_max`.
        schema:
          type: number
      - name: employees_max
        in: query
        description: A filter.
        schema:
          type: number
      - name: filter
        in: query
        description: The POST form's `filter`, as JSON.
        schema:
          type: string
      security:
      - key: []
      - {}
  /plan:
    post:
      tags:
      - Questions
      summary: Plan
      description: Ordered deals that meet some goals, or reach a target portfolio, within a yearly budget.
      operationId: plan
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/PlanRequest'
            examples:
              One goal:
                value:
                  current:
                  - paylark
                  goals:
                  - description: Installs and runs fast chargers for electric vans and trucks at logistics depots.
                  annual_budget: 1000000000.0
                  years: 2
        required: true
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/PlanAnswer'
            application/vnd.openxmlformats-officedocument.spreadsheetml.sheet: {}
            text/csv: {}
        4XX:
          description: The request is invalid or not allowed. A 429 has Retry-After.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        5XX:
          description: The service has failed or is unavailable. A 503 has Retry-After.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
      x-scope: read
      security:
      - key: []
      - {}
  /scenario:
    post:
      tags:
      - Questions
      summary: Scenario
      description: Who else moves if some companies do, by how much, and through which links.
      operationId: scenario
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/ScenarioRequest'
            examples:
              One company falls 20%:
                value:
                  shocks:
                  - company: paylark
                    change: -0.2
                  k: 5
                  explain: true
              A portfolio, as large companies fall:
                value:
                  shocks:
                  - filter:
                      employees:
                        min: 1000
                    change: -0.1
                  companies:
                  - voltwren
                  - crewtally
                  - fennmoor-bank
                  days: 20
        required: true
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ScenarioAnswer'
            application/vnd.openxmlformats-officedocument.spreadsheetml.sheet: {}
            text/csv: {}
        4XX:
          description: The request is invalid or not allowed. A 429 has Retry-After.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        5XX:
          description: The service has failed or is unavailable. A 503 has Retry-After.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
      x-scope: read
      security:
      - key: []
      - {}
  /batch:
    post:
      tags:
      - Questions
      summary: Batch
      description: 'Many queries at once. An invalid item fails alone, with its problem document as its `body`.


        For a long batch send JSON Lines, one item per line. If the key is revoked or cannot be checked, the

        response ends early, with a line of status 401 or 503.'
      operationId: batch
      responses:
        '200':
          description: One JSON object per line, in request order.
          content:
            application/x-ndjson:
              schema:
                $ref: '#/components/schemas/BatchLine'
                type: string
        4XX:
          description: The request is invalid or not allowed. A 429 has Retry-After.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        5XX:
          description: The service has failed or is unavailable. A 503 has Retry-After.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
      x-scope: read
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/BatchRequest'
            examples:
              Two questions:
                value:
                  requests:
                  - endpoint: similar
                    body:
                      companies:
                      - voltwren
                      k: 3
                  - endpoint: competitors
                    body:
                      company: paylark
                      k: 3
                    id: my label
          application/x-ndjson:
            schema:
              type: string
              description: One BatchItem per line.
      security:
      - key: []
      - {}
  /map:
    post:
      tags:
      - Views
      summary: Market Map
      description: Two-dimensional positions in which similar companies are close together.
      operationId: market_map
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/MapRequest'
            examples:
              Five companies:
                value:
                  companies:
                  - voltwren
                  - ampervale
                  - paylark
                  - crewtally
                  - cropwhistle
        required: true
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/MapAnswer'
        4XX:
          description: The request is invalid or not allowed. A 429 has Retry-After.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        5XX:
          description: The service has failed or is unavailable. A 503 has Retry-After.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
      x-scope: read
      security:
      - key: []
      - {}
  /companies/{id}/graph:
    get:
      tags:
      - Views
      summary: Company Graph
      description: 'The companies, people and investors linked to a company.


        Each hop reads up to 10,000 relations; for a hub, the strongest of each type. `omitted` also counts the

        links that were not read, and at a `depth` of 2 it may count such a link at both endpoints.'
      operationId: company_graph
      parameters:
      - name: id
        in: path
        required: true
        schema:
          type: string
          title: Id
        example: voltwren
      - name: limit
        in: query
        required: false
        schema:
          type: integer
          maximum: 1000
          minimum: 1
          description: The maximum number of links.
          default: 60
          title: Limit
        description: The maximum number of links.
      - name: depth
        in: query
        required: false
        schema:
          type: integer
          maximum: 2
          minimum: 1
          description: 2 adds the links of the neighbors.
          default: 1
          title: Depth
        description: 2 adds the links of the neighbors.
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/GraphAnswer'
        4XX:
          description: The request is invalid or not allowed. A 429 has Retry-After.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        5XX:
          description: The service has failed or is unavailable. A 503 has Retry-After.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
      x-scope: read
      security:
      - key: []
      - {}
  /facets:
    get:
      tags:
      - Views
      summary: Facets
      description: The columns that a filter can use, with their most frequent values or their range.
      operationId: facets
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/FacetsAnswer'
        4XX:
          description: The request is invalid or not allowed. A 429 has Retry-After.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        5XX:
          description: The service has failed or is unavailable. A 503 has Retry-After.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
      x-scope: read
      security:
      - key: []
      - {}
  /companies:
    get:
      tags:
      - Companies
      summary: Search Companies
      description: Search by prefix, as you type. If nothing starts with `q`, the results are fuzzy matches.
      operationId: search_companies
      parameters:
      - name: q
        in: query
        required: true
        schema:
          type: string
          maxLength: 1000
          description: A prefix of a name, id, domain or ticker.
          title: Q
        description: A prefix of a name, id, domain or ticker.
        example: volt
      - name: k
        in: query
        required: false
        schema:
          type: integer
          maximum: 1000
          minimum: 1
          default: 20
          title: K
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/SearchAnswer'
        4XX:
          description: The request is invalid or not allowed. A 429 has Retry-After.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        5XX:
          description: The service has failed or is unavailable. A 503 has Retry-After.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
      x-scope: read
      security:
      - key: []
      - {}
    post:
      tags:
      - Bulk writes
      summary: Put Companies
      description: Create or replace companies.
      operationId: put_companies
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/CompaniesWrite'
            examples:
              One company:
                value:
                  companies:
                  - id: depotspark-2
                    name: Depotspark
                    description: Installs and runs fast chargers for electric vans and trucks at logistics depots.
                    country: DE
                    employees: 35
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Written'
        4XX:
          description: The request is invalid or not allowed. A 429 has Retry-After.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        5XX:
          description: The service has failed or is unavailable. A 503 has Retry-After.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
      x-scope: write
      parameters:
      - name: Idempotency-Key
        in: header
        description: A unique value, such as a UUID. A repeat within 24 hours is not applied again.
        schema:
          type: string
      security:
      - key: []
      - {}
  /companies/{id}/history:
    get:
      tags:
      - Companies
      summary: Company History
      description: 'Earlier figures: those that imports and writes replaced, then the imported history.'
      operationId: company_history
      parameters:
      - name: id
        in: path
        required: true
        schema:
          type: string
          title: Id
        example: paylark
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/HistoryAnswer'
        4XX:
          description: The request is invalid or not allowed. A 429 has Retry-After.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        5XX:
          description: The service has failed or is unavailable. A 503 has Retry-After.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
      x-scope: read
      security:
      - key: []
      - {}
  /companies/{id}:
    get:
      tags:
      - Companies
      summary: Get Company
      description: 'One company, as a flat object that `PUT` accepts unchanged.


        `links` adds up to 10,000 relations and as many affiliations. Beyond that limit they are the strongest of

        each type, and `omitted_links` counts the rest. The `ETag` header identifies the shared row.'
      operationId: get_company
      parameters:
      - name: id
        in: path
        required: true
        schema:
          type: string
          title: Id
        example: paylark
      - name: links
        in: query
        required: false
        schema:
          type: boolean
          default: false
          title: Links
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/CompanyOut'
        4XX:
          description: The request is invalid or not allowed. A 429 has Retry-After.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        5XX:
          description: The service has failed or is unavailable. A 503 has Retry-After.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
      x-scope: read
      security:
      - key: []
      - {}
    put:
      tags:
      - Companies
      summary: Put Company
      description: Create a company, or replace all its columns. Existing links are kept, and supplied links are
        added.
      operationId: put_company
      parameters:
      - name: id
        in: path
        required: true
        schema:
          type: string
          title: Id
        example: depotspark
      - name: If-Match
        in: header
        description: The `ETag` that you read. If it is no longer current, the status is 412.
        schema:
          type: string
      - name: If-None-Match
        in: header
        description: With `*`, the status is 412 if the resource exists.
        schema:
          type: string
      - name: Idempotency-Key
        in: header
        description: A unique value, such as a UUID. A repeat within 24 hours is not applied again.
        schema:
          type: string
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/CompanyIn'
            examples:
              A new company:
                value: &id004
                  name: Depotspark
                  description: Installs and runs fast chargers for electric vans and trucks at logistics depots.
                  country: DE
                  employees: 35
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/CompanyOut'
        '201':
          description: Created.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/CompanyOut'
        4XX:
          description: The request is invalid or not allowed. A 429 has Retry-After.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        5XX:
          description: The service has failed or is unavailable. A 503 has Retry-After.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
      x-scope: write
      security:
      - key: []
      - {}
    delete:
      tags:
      - Companies
      summary: Delete Company
      description: Delete a company with its links. Later imports do not restore it.
      operationId: delete_company
      parameters:
      - name: id
        in: path
        required: true
        schema:
          type: string
          title: Id
        example: depotspark
      - name: If-Match
        in: header
        description: The `ETag` that you read. If it is no longer current, the status is 412.
        schema:
          type: string
      - name: If-None-Match
        in: header
        description: With `*`, the status is 412 if the resource exists.
        schema:
          type: string
      - name: Idempotency-Key
        in: header
        description: A unique value, such as a UUID. A repeat within 24 hours is not applied again.
        schema:
          type: string
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Written'
        4XX:
          description: The request is invalid or not allowed. A 429 has Retry-After.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        5XX:
          description: The service has failed or is unavailable. A 503 has Retry-After.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
      x-scope: write
      security:
      - key: []
      - {}
  /companies/delete:
    post:
      tags:
      - Bulk writes
      summary: Delete Companies
      description: Delete companies with their links.
      operationId: delete_companies
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/CompaniesDelete'
            examples:
              The company written above:
                value:
                  ids:
                  - depotspark-2
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Written'
        4XX:
          description: The request is invalid or not allowed. A 429 has Retry-After.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        5XX:
          description: The service has failed or is unavailable. A 503 has Retry-After.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
      x-scope: write
      parameters:
      - name: Idempotency-Key
        in: header
        description: A unique value, such as a UUID. A repeat within 24 hours is not applied again.
        schema:
          type: string
      security:
      - key: []
      - {}
  /relations:
    post:
      tags:
      - Bulk writes
      summary: Put Relations
      description: Add links between companies.
      operationId: put_relations
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/RelationsWrite'
            examples:
              A customer:
                value: &id002
                  relations:
                  - source: cropwhistle
                    target: ampervale
                    type: customer
                    date: 2024-05
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Written'
        4XX:
          description: The request is invalid or not allowed. A 429 has Retry-After.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        5XX:
          description: The service has failed or is unavailable. A 503 has Retry-After.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
      x-scope: write
      parameters:
      - name: Idempotency-Key
        in: header
        description: A unique value, such as a UUID. A repeat within 24 hours is not applied again.
        schema:
          type: string
      security:
      - key: []
      - {}
  /relations/delete:
    post:
      tags:
      - Bulk writes
      summary: Delete Relations
      description: Delete the relations that match every supplied field of one of these patterns.
      operationId: delete_relations
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/RelationsDelete'
            examples:
              The link written above:
                value: *id002
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Written'
        4XX:
          description: The request is invalid or not allowed. A 429 has Retry-After.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        5XX:
          description: The service has failed or is unavailable. A 503 has Retry-After.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
      x-scope: write
      parameters:
      - name: Idempotency-Key
        in: header
        description: A unique value, such as a UUID. A repeat within 24 hours is not applied again.
        schema:
          type: string
      security:
      - key: []
      - {}
  /affiliations:
    post:
      tags:
      - Bulk writes
      summary: Put Affiliations
      description: Add links from companies to people, investors and other parties.
      operationId: put_affiliations
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/AffiliationsWrite'
            examples:
              An adviser:
                value: &id003
                  affiliations:
                  - company: cropwhistle
                    party: Ada Quill
                    kind: person
                    role: adviser
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Written'
        4XX:
          description: The request is invalid or not allowed. A 429 has Retry-After.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        5XX:
          description: The service has failed or is unavailable. A 503 has Retry-After.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
      x-scope: write
      parameters:
      - name: Idempotency-Key
        in: header
        description: A unique value, such as a UUID. A repeat within 24 hours is not applied again.
        schema:
          type: string
      security:
      - key: []
      - {}
  /affiliations/delete:
    post:
      tags:
      - Bulk writes
      summary: Delete Affiliations
      description: Delete the affiliations that match every supplied field of one of these patterns.
      operationId: delete_affiliations
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/AffiliationsWrite'
            examples:
              The link written above:
                value: *id003
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Written'
        4XX:
          description: The request is invalid or not allowed. A 429 has Retry-After.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        5XX:
          description: The service has failed or is unavailable. A 503 has Retry-After.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
      x-scope: write
      parameters:
      - name: Idempotency-Key
        in: header
        description: A unique value, such as a UUID. A repeat within 24 hours is not applied again.
        schema:
          type: string
      security:
      - key: []
      - {}
  /lists:
    get:
      tags:
      - Lists
      summary: All Lists
      description: A page of the lists of your key's workspace, most recently changed first.
      operationId: all_lists
      parameters:
      - name: k
        in: query
        required: false
        schema:
          type: integer
          maximum: 1000
          minimum: 1
          description: The maximum number of lists. A page holds up to 2 MiB.
          default: 1000
          title: K
        description: The maximum number of lists. A page holds up to 2 MiB.
      - name: cursor
        in: query
        required: false
        schema:
          type: string
          maxLength: 1000
          description: The `next_cursor` of the previous page.
          default: ''
          title: Cursor
        description: The `next_cursor` of the previous page.
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ListsAnswer'
        4XX:
          description: The request is invalid or not allowed. A 429 has Retry-After.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        5XX:
          description: The service has failed or is unavailable. A 503 has Retry-After.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
      x-scope: read
      security:
      - key: []
      - {}
    post:
      tags:
      - Lists
      summary: Create List
      description: Save a list. Only your key's workspace can access it.
      operationId: create_list
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/ListIn'
            examples:
              A shortlist:
                value:
                  name: Fleet charging
                  seeds:
                  - voltwren
                  verdicts:
                    ampervale: approved
                    cropwhistle: rejected
      responses:
        '201':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ListOut'
        4XX:
          description: The request is invalid or not allowed. A 429 has Retry-After.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        5XX:
          description: The service has failed or is unavailable. A 503 has Retry-After.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
      x-scope: read
      parameters:
      - name: Idempotency-Key
        in: header
        description: A unique value, such as a UUID. A repeat within 24 hours is not applied again.
        schema:
          type: string
      security:
      - key: []
      - {}
  /lists/{id}:
    get:
      tags:
      - Lists
      summary: Get List
      description: One list, by the id that was returned when it was created.
      operationId: get_list
      parameters:
      - name: id
        in: path
        required: true
        schema:
          type: string
          title: Id
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ListOut'
        4XX:
          description: The request is invalid or not allowed. A 429 has Retry-After.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        5XX:
          description: The service has failed or is unavailable. A 503 has Retry-After.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
      x-scope: read
      security:
      - key: []
      - {}
    put:
      tags:
      - Lists
      summary: Replace List
      description: Replace a list's name, seeds, verdicts, filter and sharing.
      operationId: replace_list
      parameters:
      - name: id
        in: path
        required: true
        schema:
          type: string
          title: Id
      - name: If-Match
        in: header
        description: The `ETag` that you read. If it is no longer current, the status is 412.
        schema:
          type: string
      - name: If-None-Match
        in: header
        description: With `*`, the status is 412 if the resource exists.
        schema:
          type: string
      - name: Idempotency-Key
        in: header
        description: A unique value, such as a UUID. A repeat within 24 hours is not applied again.
        schema:
          type: string
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/ListIn'
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ListOut'
        4XX:
          description: The request is invalid or not allowed. A 429 has Retry-After.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        5XX:
          description: The service has failed or is unavailable. A 503 has Retry-After.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
      x-scope: read
      security:
      - key: []
      - {}
    delete:
      tags:
      - Lists
      summary: Delete List
      description: Delete a list with its verdicts.
      operationId: delete_list
      parameters:
      - name: id
        in: path
        required: true
        schema:
          type: string
          title: Id
      - name: If-Match
        in: header
        description: The `ETag` that you read. If it is no longer current, the status is 412.
        schema:
          type: string
      - name: If-None-Match
        in: header
        description: With `*`, the status is 412 if the resource exists.
        schema:
          type: string
      - name: Idempotency-Key
        in: header
        description: A unique value, such as a UUID. A repeat within 24 hours is not applied again.
        schema:
          type: string
      responses:
        '204':
          description: Successful Response
        4XX:
          description: The request is invalid or not allowed. A 429 has Retry-After.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        5XX:
          description: The service has failed or is unavailable. A 503 has Retry-After.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
      x-scope: read
      security:
      - key: []
      - {}
  /lists/{id}/verdicts/{company}:
    put:
      tags:
      - Lists
      summary: Put Verdict
      description: Approve or reject one company.
      operationId: put_verdict
      parameters:
      - name: id
        in: path
        required: true
        schema:
          type: string
          title: Id
      - name: company
        in: path
        required: true
        schema:
          type: string
          title: Company
      - name: If-Match
        in: header
        description: The `ETag` that you read. If it is no longer current, the status is 412.
        schema:
          type: string
      - name: If-None-Match
        in: header
        description: With `*`, the status is 412 if the resource exists.
        schema:
          type: string
      - name: Idempotency-Key
        in: header
        description: A unique value, such as a UUID. A repeat within 24 hours is not applied again.
        schema:
          type: string
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/VerdictIn'
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ListOut'
        4XX:
          description: The request is invalid or not allowed. A 429 has Retry-After.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        5XX:
          description: The service has failed or is unavailable. A 503 has Retry-After.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
      x-scope: read
      security:
      - key: []
      - {}
    delete:
      tags:
      - Lists
      summary: Delete Verdict
      description: Remove a verdict.
      operationId: delete_verdict
      parameters:
      - name: id
        in: path
        required: true
        schema:
          type: string
          title: Id
      - name: company
        in: path
        required: true
        schema:
          type: string
          title: Company
      - name: If-Match
        in: header
        description: The `ETag` that you read. If it is no longer current, the status is 412.
        schema:
          type: string
      - name: If-None-Match
        in: header
        description: With `*`, the status is 412 if the resource exists.
        schema:
          type: string
      - name: Idempotency-Key
        in: header
        description: A unique value, such as a UUID. A repeat within 24 hours is not applied again.
        schema:
          type: string
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ListOut'
        4XX:
          description: The request is invalid or not allowed. A 429 has Retry-After.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        5XX:
          description: The service has failed or is unavailable. A 503 has Retry-After.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
      x-scope: read
      security:
      - key: []
      - {}
  /workspace/companies:
    get:
      tags:
      - Workspace
      summary: List Private Companies
      description: Your workspace's private rows, as it wrote them.
      operationId: list_private_companies
      parameters:
      - name: k
        in: query
        required: false
        schema:
          type: integer
          maximum: 10000
          minimum: 1
          description: The maximum number of rows.
          default: 100
          title: K
        description: The maximum number of rows.
      - name: cursor
        in: query
        required: false
        schema:
          anyOf:
          - type: string
            minLength: 1
            maxLength: 1000
          - type: 'null'
          description: The previous page's `next_cursor`.
          title: Cursor
        description: The previous page's `next_cursor`.
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/PrivateCompaniesAnswer'
        4XX:
          description: The request is invalid or not allowed. A 429 has Retry-After.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        5XX:
          description: The service has failed or is unavailable. A 503 has Retry-After.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
      x-scope: read
      security:
      - key: []
      - {}
    post:
      tags:
      - Workspace
      summary: Put Private Companies
      description: Create or replace private rows.
      operationId: put_private_companies
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/CompaniesWrite'
            examples:
              Revenue from a data room:
                value:
                  companies:
                  - id: crewtally
                    revenue: 52000000
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Written'
        4XX:
          description: The request is invalid or not allowed. A 429 has Retry-After.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        5XX:
          description: The service has failed or is unavailable. A 503 has Retry-After.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
      x-scope: read
      parameters:
      - name: Idempotency-Key
        in: header
        description: A unique value, such as a UUID. A repeat within 24 hours is not applied again.
        schema:
          type: string
      security:
      - key: []
      - {}
  /workspace/companies/{id}:
    put:
      tags:
      - Workspace
      summary: Put Private Company
      description: Create or replace a private row. With a shared company's id, its values override that company's.
      operationId: put_private_company
      parameters:
      - name: id
        in: path
        required: true
        schema:
          type: string
          title: Id
        example: depotspark
      - name: If-Match
        in: header
        description: The `ETag` that you read. If it is no longer current, the status is 412.
        schema:
          type: string
      - name: If-None-Match
        in: header
        description: With `*`, the status is 412 if the resource exists.
        schema:
          type: string
      - name: Idempotency-Key
        in: header
        description: A unique value, such as a UUID. A repeat within 24 hours is not applied again.
        schema:
          type: string
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/CompanyIn'
            examples:
              A company of your pipeline:
                value: *id004
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/CompanyOut'
        '201':
          description: Created.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/CompanyOut'
        4XX:
          description: The request is invalid or not allowed. A 429 has Retry-After.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        5XX:
          description: The service has failed or is unavailable. A 503 has Retry-After.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
      x-scope: read
      security:
      - key: []
      - {}
    get:
      tags:
      - Workspace
      summary: Get Private Company
      description: One private row, and with `links` its private links. `GET /companies/{id}` adds the shared values.
      operationId: get_private_company
      parameters:
      - name: id
        in: path
        required: true
        schema:
          type: string
          title: Id
        example: depotspark
      - name: links
        in: query
        required: false
        schema:
          type: boolean
          default: false
          title: Links
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/CompanyOut'
        4XX:
          description: The request is invalid or not allowed. A 429 has Retry-After.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        5XX:
          description: The service has failed or is unavailable. A 503 has Retry-After.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
      x-scope: read
      security:
      - key: []
      - {}
    delete:
      tags:
      - Workspace
      summary: Delete Private Company
      description: Delete a private row with its links. A shared company with this id shows again.
      operationId: delete_private_company
      parameters:
      - name: id
        in: path
        required: true
        schema:
          type: string
          title: Id
        example: depotspark
      - name: If-Match
        in: header
        description: The `ETag` that you read. If it is no longer current, the status is 412.
        schema:
          type: string
      - name: If-None-Match
        in: header
        description: With `*`, the status is 412 if the resource exists.
        schema:
          type: string
      - name: Idempotency-Key
        in: header
        description: A unique value, such as a UUID. A repeat within 24 hours is not applied again.
        schema:
          type: string
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Written'
        4XX:
          description: The request is invalid or not allowed. A 429 has Retry-After.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        5XX:
          description: The service has failed or is unavailable. A 503 has Retry-After.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
      x-scope: read
      security:
      - key: []
      - {}
  /workspace/companies/delete:
    post:
      tags:
      - Workspace
      summary: Delete Private Companies
      description: Delete private rows with their links.
      operationId: delete_private_companies
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/CompaniesDelete'
            examples:
              The row written above:
                value:
                  ids:
                  - crewtally
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Written'
        4XX:
          description: The request is invalid or not allowed. A 429 has Retry-After.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        5XX:
          description: The service has failed or is unavailable. A 503 has Retry-After.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
      x-scope: read
      parameters:
      - name: Idempotency-Key
        in: header
        description: A unique value, such as a UUID. A repeat within 24 hours is not applied again.
        schema:
          type: string
      security:
      - key: []
      - {}
  /workspace/relations:
    post:
      tags:
      - Workspace
      summary: Put Private Relations
      description: Add private links between companies, private or shared.
      operationId: put_private_relations
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/RelationsWrite'
            examples:
              A customer:
                value: *id002
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Written'
        4XX:
          description: The request is invalid or not allowed. A 429 has Retry-After.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        5XX:
          description: The service has failed or is unavailable. A 503 has Retry-After.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
      x-scope: read
      parameters:
      - name: Idempotency-Key
        in: header
        description: A unique value, such as a UUID. A repeat within 24 hours is not applied again.
        schema:
          type: string
      security:
      - key: []
      - {}
  /workspace/relations/delete:
    post:
      tags:
      - Workspace
      summary: Delete Private Relations
      description: Delete the private relations that match every supplied field of one of these patterns.
      operationId: delete_private_relations
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/RelationsDelete'
            examples:
              The link written above:
                value: *id002
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Written'
        4XX:
          description: The request is invalid or not allowed. A 429 has Retry-After.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        5XX:
          description: The service has failed or is unavailable. A 503 has Retry-After.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
      x-scope: read
      parameters:
      - name: Idempotency-Key
        in: header
        description: A unique value, such as a UUID. A repeat within 24 hours is not applied again.
        schema:
          type: string
      security:
      - key: []
      - {}
  /workspace/affiliations:
    post:
      tags:
      - Workspace
      summary: Put Private Affiliations
      description: Add private links from companies to people, investors and other parties.
      operationId: put_private_affiliations
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/AffiliationsWrite'
            examples:
              An adviser:
                value: *id003
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Written'
        4XX:
          description: The request is invalid or not allowed. A 429 has Retry-After.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        5XX:
          description: The service has failed or is unavailable. A 503 has Retry-After.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
      x-scope: read
      parameters:
      - name: Idempotency-Key
        in: header
        description: A unique value, such as a UUID. A repeat within 24 hours is not applied again.
        schema:
          type: string
      security:
      - key: []
      - {}
  /workspace/affiliations/delete:
    post:
      tags:
      - Workspace
      summary: Delete Private Affiliations
      description: Delete the private affiliations that match every supplied field of one of these patterns.
      operationId: delete_private_affiliations
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/AffiliationsWrite'
            examples:
              The link written above:
                value: *id003
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Written'
        4XX:
          description: The request is invalid or not allowed. A 429 has Retry-After.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        5XX:
          description: The service has failed or is unavailable. A 503 has Retry-After.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
      x-scope: read
      parameters:
      - name: Idempotency-Key
        in: header
        description: A unique value, such as a UUID. A repeat within 24 hours is not applied again.
        schema:
          type: string
      security:
      - key: []
      - {}
  /workspace:
    get:
      tags:
      - Workspace
      summary: Get Workspace
      description: Your key's workspace, with the size of its private data and its quotas.
      operationId: get_workspace
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/WorkspaceAnswer'
        4XX:
          description: The request is invalid or not allowed. A 429 has Retry-After.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        5XX:
          description: The service has failed or is unavailable. A 503 has Retry-After.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
      x-scope: read
      security:
      - key: []
      - {}
    delete:
      tags:
      - Workspace
      summary: Erase Workspace
      description: Erase your workspace's private data and its lists, except shared ones. This can't be undone.
      operationId: erase_workspace
      responses:
        '204':
          description: Successful Response
        4XX:
          description: The request is invalid or not allowed. A 429 has Retry-After.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        5XX:
          description: The service has failed or is unavailable. A 503 has Retry-After.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
      x-scope: read
      security:
      - key: []
      - {}
  /workspace/import:
    post:
      tags:
      - Workspace
      summary: Import Workspace
      description: Import the body, which is one table or a zip of a data directory, as private data.
      operationId: import_workspace
      parameters:
      - name: filename
        in: query
        required: true
        schema:
          type: string
          pattern: ^[^./\\:\x00-\x1f][^/\\:\x00-\x1f]*$
          description: Its extension gives the format; a `.zip` is a data directory.
          title: Filename
        description: Its extension gives the format; a `.zip` is a data directory.
        example: toys.csv
      - name: source
        in: query
        required: false
        schema:
          anyOf:
          - type: string
            minLength: 1
            maxLength: 1000
          - type: 'null'
          description: The source whose rows are replaced. By default, the file's name.
          title: Source
        description: The source whose rows are replaced. By default, the file's name.
      - name: map
        in: query
        required: false
        schema:
          type: array
          items:
            type: string
            minLength: 1
            maxLength: 1000
          maxItems: 1000
          description: Each is `COLUMN=MEANING`.
          default: []
          title: Map
        description: Each is `COLUMN=MEANING`.
      - name: force
        in: query
        required: false
        schema:
          type: boolean
          description: Import even if over a tenth of the source's rows are removed.
          default: false
          title: Force
        description: Import even if over a tenth of the source's rows are removed.
      - name: dry_run
        in: query
        required: false
        schema:
          type: boolean
          description: Report, but change nothing.
          default: false
          title: Dry Run
        description: Report, but change nothing.
        example: true
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ImportAnswer'
        4XX:
          description: The request is invalid or not allowed. A 429 has Retry-After.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        5XX:
          description: The service has failed or is unavailable. A 503 has Retry-After.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
      x-scope: read
      x-upload: true
      requestBody:
        required: true
        content:
          text/csv:
            schema:
              type: string
            example: 'name,description,country

              Tinwhistle Toys,Makes wind-up tin toys.,DE

              '
          application/octet-stream:
            schema:
              type: string
              format: binary
      security:
      - key: []
      - {}
  /workspace/export:
    get:
      tags:
      - Workspace
      summary: Export Workspace
      description: A zip of your private tables, which `/workspace/import` accepts, your lists and your audit log.
      operationId: export_workspace
      responses:
        '200':
          description: Successful Response
          content:
            application/zip:
              schema:
                type: string
        4XX:
          description: The request is invalid or not allowed. A 429 has Retry-After.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        5XX:
          description: The service has failed or is unavailable. A 503 has Retry-After.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
      x-scope: read
      security:
      - key: []
      - {}
  /workspace/audit:
    get:
      tags:
      - Workspace
      summary: Read Audit Log
      description: What your workspace's keys wrote, deleted, imported or exported, in private or shared data.
      operationId: read_audit_log
      parameters:
      - name: k
        in: query
        required: false
        schema:
          type: integer
          maximum: 1000
          minimum: 1
          description: The maximum number of entries.
          default: 100
          title: K
        description: The maximum number of entries.
      - name: before
        in: query
        required: false
        schema:
          anyOf:
          - type: integer
            maximum: 9007199254740992
            minimum: 1
          - type: 'null'
          description: Only the entries whose `number` is lower, for the next page.
          title: Before
        description: Only the entries whose `number` is lower, for the next page.
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/AuditAnswer'
        4XX:
          description: The request is invalid or not allowed. A 429 has Retry-After.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        5XX:
          description: The service has failed or is unavailable. A 503 has Retry-After.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
      x-scope: read
      security:
      - key: []
      - {}
  /jobs/import:
    post:
      tags:
      - Operations
      summary: Start Import
      description: Import the body, which is one table or a zip of a data directory. No path on the server is read.
      operationId: start_import
      parameters:
      - name: filename
        in: query
        required: true
        schema:
          type: string
          pattern: ^[^./\\:\x00-\x1f][^/\\:\x00-\x1f]*$
          description: Its extension gives the format; a `.zip` is a data directory.
          title: Filename
        description: Its extension gives the format; a `.zip` is a data directory.
        example: toys.csv
      - name: source
        in: query
        required: false
        schema:
          anyOf:
          - type: string
            minLength: 1
            maxLength: 1000
          - type: 'null'
          description: The source whose rows are replaced. By default, the file's name.
          title: Source
        description: The source whose rows are replaced. By default, the file's name.
      - name: map
        in: query
        required: false
        schema:
          type: array
          items:
            type: string
            minLength: 1
            maxLength: 1000
          maxItems: 1000
          description: Each is `COLUMN=MEANING`.
          default: []
          title: Map
        description: Each is `COLUMN=MEANING`.
      - name: force
        in: query
        required: false
        schema:
          type: boolean
          description: Import even if over a tenth of the source's rows are removed.
          default: false
          title: Force
        description: Import even if over a tenth of the source's rows are removed.
      - name: dry_run
        in: query
        required: false
        schema:
          type: boolean
          description: Report, but change nothing.
          default: false
          title: Dry Run
        description: Report, but change nothing.
        example: true
      - name: build
        in: query
        required: false
        schema:
          type: boolean
          description: Build and publish afterwards.
          default: false
          title: Build
        description: Build and publish afterwards.
      responses:
        '202':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Job'
        4XX:
          description: The request is invalid or not allowed. A 429 has Retry-After.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        5XX:
          description: The service has failed or is unavailable. A 503 has Retry-After.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
      x-scope: admin
      x-upload: true
      requestBody:
        required: true
        content:
          text/csv:
            schema:
              type: string
            example: 'name,description,country

              Tinwhistle Toys,Makes wind-up tin toys.,DE

              '
          application/octet-stream:
            schema:
              type: string
              format: binary
      security:
      - key: []
      - {}
  /jobs/build:
    post:
      tags:
      - Operations
      summary: Start Build
      description: Train, index and publish a snapshot.
      operationId: start_build
      requestBody:
        content:
          application/json:
            schema:
              anyOf:
              - $ref: '#/components/schemas/BuildOptions'
              - type: 'null'
              title: Body
      responses:
        '202':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Job'
        4XX:
          description: The request is invalid or not allowed. A 429 has Retry-After.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        5XX:
          description: The service has failed or is unavailable. A 503 has Retry-After.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
      x-scope: admin
      security:
      - key: []
      - {}
  /jobs:
    get:
      tags:
      - Operations
      summary: List Jobs
      description: Recent jobs, newest first.
      operationId: list_jobs
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/JobsAnswer'
        4XX:
          description: The request is invalid or not allowed. A 429 has Retry-After.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        5XX:
          description: The service has failed or is unavailable. A 503 has Retry-After.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
      x-scope: admin
      security:
      - key: []
      - {}
  /jobs/{id}:
    get:
      tags:
      - Operations
      summary: Get Job
      description: A job's progress, and its report or error once it has finished.
      operationId: get_job
      parameters:
      - name: id
        in: path
        required: true
        schema:
          type: string
          pattern: ^[0-9a-f]{16}$
          title: Id
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Job'
        4XX:
          description: The request is invalid or not allowed. A 429 has Retry-After.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        5XX:
          description: The service has failed or is unavailable. A 503 has Retry-After.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
      x-scope: admin
      security:
      - key: []
      - {}
    delete:
      tags:
      - Operations
      summary: Cancel Job
      description: Cancel a job. A cancelled import or build changes nothing; a finished one is not undone.
      operationId: cancel_job
      parameters:
      - name: id
        in: path
        required: true
        schema:
          type: string
          pattern: ^[0-9a-f]{16}$
          title: Id
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Job'
        4XX:
          description: The request is invalid or not allowed. A 429 has Retry-After.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        5XX:
          description: The service has failed or is unavailable. A 503 has Retry-After.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
      x-scope: admin
      security:
      - key: []
      - {}
  /snapshots:
    get:
      tags:
      - Operations
      summary: List Snapshots
      description: All snapshots, newest first.
      operationId: list_snapshots
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/SnapshotsAnswer'
        4XX:
          description: The request is invalid or not allowed. A 429 has Retry-After.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        5XX:
          description: The service has failed or is unavailable. A 503 has Retry-After.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
      x-scope: admin
      security:
      - key: []
      - {}
  /snapshots/rollback:
    post:
      tags:
      - Operations
      summary: Roll Back
      description: Make another snapshot live. Writes and deletions made since it was built still apply.
      operationId: roll_back
      requestBody:
        content:
          application/json:
            schema:
              anyOf:
              - $ref: '#/components/schemas/Rollback'
              - type: 'null'
              title: Body
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/SnapshotsAnswer'
        4XX:
          description: The request is invalid or not allowed. A 429 has Retry-After.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        5XX:
          description: The service has failed or is unavailable. A 503 has Retry-After.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
      x-scope: admin
      security:
      - key: []
      - {}
  /snapshots/prune:
    post:
      tags:
      - Operations
      summary: Prune Snapshots
      description: Delete old snapshots, never the live one, and list those that remain.
      operationId: prune_snapshots
      requestBody:
        content:
          application/json:
            schema:
              anyOf:
              - $ref: '#/components/schemas/Prune'
              - type: 'null'
              title: Body
            examples:
              Keep the live one and the one before:
                value:
                  keep: 2
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/SnapshotsAnswer'
        4XX:
          description: The request is invalid or not allowed. A 429 has Retry-After.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        5XX:
          description: The service has failed or is unavailable. A 503 has Retry-After.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
      x-scope: admin
      security:
      - key: []
      - {}
  /healthz:
    get:
      tags:
      - Probes
      summary: Health
      description: 200 while the process is running.
      operationId: health
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Health'
        4XX:
          description: The request is invalid or not allowed. A 429 has Retry-After.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        5XX:
          description: The service has failed or is unavailable. A 503 has Retry-After.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
      x-scope: public
  /readyz:
    get:
      tags:
      - Probes
      summary: Readiness
      description: 200 once stored companies can be queried, with the status of each component; 503 until then.
      operationId: readiness
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Readiness'
        4XX:
          description: The request is invalid or not allowed. A 429 has Retry-After.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        5XX:
          description: The service has failed or is unavailable. A 503 has Retry-After.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
      x-scope: public
  /metrics:
    get:
      tags:
      - Probes
      summary: Metrics
      description: This process's metrics, in Prometheus format.
      operationId: metrics
      responses:
        '200':
          description: Successful Response
          content:
            text/plain:
              schema:
                type: string
        4XX:
          description: The request is invalid or not allowed. A 429 has Retry-After.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        5XX:
          description: The service has failed or is unavailable. A 503 has Retry-After.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
      x-scope: public
components:
  schemas:
    Adjustment:
      properties:
        name:
          type: string
          title: Name
          description: Such as `growth`, `margin`, `size`, `network`, `learned` or `hm2`.
        factor:
          type: number
          title: Factor
          description: 1.1 raises the value by 10%.
        text:
          type: string
          title: Text
          description: The company's figure beside its peers'.
      type: object
      required:
      - name
      - factor
      - text
      title: Adjustment
      description: One step from `base_value` to the estimate.
    Affiliation:
      properties:
        company:
          type: string
          maxLength: 1000
          minLength: 1
          title: Company
        party:
          type: string
          maxLength: 1000
          minLength: 1
          title: Party
        kind:
          anyOf:
          - type: string
            maxLength: 1000
            minLength: 1
          - type: 'null'
          title: Kind
          description: '`person`, `investor`, `event` or any kind of your own.'
        role:
          anyOf:
          - type: string
            maxLength: 2000
          - type: 'null'
          title: Role
        weight:
          anyOf:
          - type: number
            maximum: 1000000000000000.0
            minimum: 0.0
          - type: 'null'
          title: Weight
        date:
          anyOf:
          - type: string
            maxLength: 40
            description: '`2011`, `2011-06` or `2011-06-30`.'
          - type: 'null'
          title: Date
      additionalProperties: false
      type: object
      required:
      - company
      - party
      title: Affiliation
      description: A link from a stored company, given by id, to a party.
    AffiliationIn:
      properties:
        company:
          anyOf:
          - type: string
            maxLength: 1000
            minLength: 1
          - type: 'null'
          title: Company
        party:
          type: string
          maxLength: 1000
          minLength: 1
          title: Party
        kind:
          anyOf:
          - type: string
            maxLength: 1000
            minLength: 1
          - type: 'null'
          title: Kind
          description: '`person`, `investor`, `event` or any kind of your own.'
        role:
          anyOf:
          - type: string
            maxLength: 2000
          - type: 'null'
          title: Role
        weight:
          anyOf:
          - type: number
            maximum: 1000000000000000.0
            minimum: 0.0
          - type: 'null'
          title: Weight
        date:
          anyOf:
          - type: string
            maxLength: 40
            description: '`2011`, `2011-06` or `2011-06-30`.'
          - type: 'null'
          title: Date
      additionalProperties: false
      type: object
      required:
      - party
      title: AffiliationIn
      description: A link from a company to a person, investor or other party. Inside a company, omit `company`.
    AffiliationsWrite:
      properties:
        affiliations:
          items:
            $ref: '#/components/schemas/Affiliation'
          type: array
          maxItems: 10000
          minItems: 1
          title: Affiliations
      additionalProperties: false
      type: object
      required:
      - affiliations
      title: AffiliationsWrite
    Alternative:
      properties:
        company:
          type: string
          title: Company
        name:
          anyOf:
          - type: string
          - type: 'null'
          title: Name
        private:
          type: boolean
          title: Private
          default: false
        fit:
          type: number
          maximum: 1.0
          minimum: 0.0
          title: Fit
        cost:
          $ref: '#/components/schemas/Interval'
        within_budget:
          type: boolean
          title: Within Budget
          description: Whether the step's year stays within budget after the swap.
      type: object
      required:
      - company
      - name
      - fit
      - cost
      - within_budget
      title: Alternative
      description: A company that could replace the one in a step, and meet the same goals.
    AttributeSets:
      properties:
        only_current:
          items:
            $ref: '#/components/schemas/GapAttribute'
          type: array
          title: Only Current
          description: Only in the current portfolio, or the earlier state.
        only_target:
          items:
            $ref: '#/components/schemas/GapAttribute'
          type: array
          title: Only Target
          description: Only in the target portfolio, or the present state.
        stable:
          items:
            $ref: '#/components/schemas/GapAttribute'
          type: array
          title: Stable
          description: In both.
      type: object
      required:
      - only_current
      - only_target
      - stable
      title: AttributeSets
    AuditAnswer:
      properties:
        results:
          items:
            $ref: '#/components/schemas/AuditEntry'
          type: array
          title: Results
          description: Newest first.
      type: object
      required:
      - results
      title: AuditAnswer
    AuditEntry:
      properties:
        number:
          type: integer
          title: Number
          description: The workspace's entries are numbered from 1.
        time:
          type: string
          title: Time
          description: UTC, in ISO 8601.
        key_id:
          anyOf:
          - type: string
          - type: 'null'
          title: Key Id
          description: Null for a request without a key, or a command on the server.
        key_name:
          anyOf:
          - type: string
          - type: 'null'
          title: Key Name
          description: The key's name.
        action:
          type: string
          enum:
          - write
          - delete
          - import
          - export
          - erase
          title: Action
          description: What it did.
        private:
          type: boolean
          title: Private
          description: Whether it concerns private data rather than shared data.
        table:
          anyOf:
          - type: string
          - type: 'null'
          title: Table
          description: Null for an import, an export or an erasure.
        source:
          anyOf:
          - type: string
          - type: 'null'
          title: Source
          description: The source of an import.
        ids:
          items:
            type: string
          type: array
          title: Ids
          description: The first 1,000 ids of the companies or lists concerned.
        id_count:
          type: integer
          title: Id Count
          description: The number of such ids.
      type: object
      required:
      - number
      - time
      - key_id
      - key_name
      - action
      - private
      - table
      - source
      - ids
      - id_count
      title: AuditEntry
    Band:
      properties:
        label:
          type: string
          title: Label
        low:
          anyOf:
          - type: number
          - type: 'null'
          title: Low
          description: Null for the lowest band.
        high:
          anyOf:
          - type: number
          - type: 'null'
          title: High
          description: Null for the highest band.
        probability:
          type: number
          title: Probability
      type: object
      required:
      - label
      - low
      - high
      - probability
      title: Band
    BatchItem:
      additionalProperties: false
      properties:
        endpoint:
          enum:
          - similar
          - rank
          - competitors
          - valuation
          - screen
          - match
          - segments
          - buyers
          - targets
          - gaps
          - changes
          - plan
          - scenario
          title: Endpoint
          type: string
        body:
          additionalProperties: true
          description: The body that the endpoint takes on its own.
          title: Body
          type: object
        id:
          anyOf:
          - maxLength: 1000
            minLength: 1
            type: string
          - type: 'null'
          default: null
          description: A label of your own, which the response repeats.
          title: Id
      required:
      - endpoint
      - body
      title: BatchItem
      type: object
    BatchLine:
      properties:
        index:
          type: integer
          title: Index
        id:
          anyOf:
          - type: string
          - type: 'null'
          title: Id
        status:
          type: integer
          title: Status
          description: The status that the request would have had on its own.
        body:
          additionalProperties: true
          type: object
          title: Body
          description: The item's response, or its problem document.
      type: object
      required:
      - index
      - status
      - body
      title: BatchLine
      description: One line of a batch's response.
    BatchRequest:
      additionalProperties: false
      properties:
        requests:
          items:
            $ref: '#/components/schemas/BatchItem'
          title: Requests
          type: array
      required:
      - requests
      title: BatchRequest
      type: object
    BuildOptions:
      properties:
        encoder:
          type: string
          maxLength: 1000
          minLength: 1
          title: Encoder
          default: hgt
        force:
          type: boolean
          title: Force
          description: Publish even if it validates much worse than the live snapshot.
          default: false
        seed:
          type: integer
          exclusiveMaximum: 2147483648.0
          minimum: 0.0
          title: Seed
          default: 0
        retrain:
          type: boolean
          title: Retrain
          description: Train even if little has changed since the live snapshot.
          default: false
      additionalProperties: false
      type: object
      title: BuildOptions
    BuyerResult:
      properties:
        id:
          anyOf:
          - type: string
          - type: 'null'
          title: Id
          description: Null for a company that the request described without one.
        name:
          anyOf:
          - type: string
          - type: 'null'
          title: Name
        description:
          anyOf:
          - type: string
          - type: 'null'
          title: Description
        website:
          anyOf:
          - type: string
          - type: 'null'
          title: Website
        sector:
          anyOf:
          - type: string
          - type: 'null'
          title: Sector
        industry:
          anyOf:
          - type: string
          - type: 'null'
          title: Industry
        country:
          anyOf:
          - type: string
          - type: 'null'
          title: Country
        founded_year:
          anyOf:
          - type: integer
          - type: 'null'
          title: Founded Year
        employees:
          anyOf:
          - type: integer
          - type: 'null'
          title: Employees
        status:
          anyOf:
          - type: string
          - type: 'null'
          title: Status
        acquirer:
          title: Acquirer
          description: The company's acquirer, if any.
        private:
          type: boolean
          title: Private
          description: Present, and true, if your workspace has a private row for it.
          default: false
        score:
          type: number
          maximum: 1.0
          minimum: 0.0
          title: Score
          description: Higher is more likely. Its meaning depends on `method`.
        reasons:
          items:
            $ref: '#/components/schemas/Reason'
          type: array
          title: Reasons
          description: The buyer's related deals, and the links between the two.
        deal_count:
          type: integer
          title: Deal Count
          description: The number of acquisitions that the data records for this buyer.
        first_time:
          type: boolean
          title: First Time
          description: Whether `deal_count` is 0.
      additionalProperties: true
      type: object
      required:
      - id
      - score
      - reasons
      - deal_count
      - first_time
      title: BuyerResult
    BuyersAnswer:
      properties:
        snapshot:
          type: string
          title: Snapshot
          description: The id of the snapshot that this response was computed from.
        warnings:
          items:
            type: string
          type: array
          title: Warnings
          description: Reasons why this response may be less reliable.
        company:
          $ref: '#/components/schemas/Headline'
        method:
          type: string
          enum:
          - learned
          - deal_history
          - fit
          title: Method
          description: '`learned`: a model trained on the data''s acquisitions. `deal_history`: fixed weights on
            earlier deals, fit and ability to pay. `fit`: fit and ability to pay, for data with no acquisitions.'
        excluded_unknown:
          type: integer
          title: Excluded Unknown
          description: The number of companies excluded because a filtered value is unknown.
        results:
          items:
            $ref: '#/components/schemas/BuyerResult'
          type: array
          title: Results
      type: object
      required:
      - snapshot
      - warnings
      - company
      - method
      - excluded_unknown
      - results
      title: BuyersAnswer
    BuyersRequest:
      properties:
        format:
          type: string
          enum:
          - json
          - xlsx
          - csv
          title: Format
          description: '`xlsx` and `csv` return the results as a table.'
          default: json
        filter:
          anyOf:
          - additionalProperties:
              oneOf:
              - items:
                  anyOf:
                  - type: boolean
                  - type: integer
                  - type: number
                  - type: string
                    maxLength: 2000
                type: array
                maxItems: 10000
              - $ref: '#/components/schemas/Range'
              - anyOf:
                - type: boolean
                - type: integer
                - type: number
                - type: string
                  maxLength: 2000
            propertyNames:
              maxLength: 1000
              minLength: 1
            type: object
            maxProperties: 500
          - type: 'null'
          title: Filter
          description: "By column: a list of values, or `{\"min\": \u2026, \"max\": \u2026}` for a number."
        include_unknown:
          type: boolean
          title: Include Unknown
          description: Keep companies whose filtered value is unknown.
          default: false
        exclude:
          items:
            type: string
            maxLength: 1000
            minLength: 1
          type: array
          maxItems: 10000
          title: Exclude
          description: Stored companies to exclude.
          default: []
        k:
          type: integer
          maximum: 10000.0
          minimum: 1.0
          title: K
          description: The number of results.
          default: 20
        terms:
          anyOf:
          - $ref: '#/components/schemas/Terms'
          - type: 'null'
          description: Words or phrases that results must, may or must not have.
        fields:
          items:
            type: string
            maxLength: 1000
            minLength: 1
          type: array
          maxItems: 100
          title: Fields
          description: Columns or attributes to add to each result.
          default: []
        currency:
          anyOf:
          - type: string
            pattern: ^[A-Za-z]{3}$
            description: An ISO 4217 code, such as `USD`.
          - type: 'null'
          title: Currency
          description: The currency of the amounts in `filter` and `fields`.
        explain:
          type: boolean
          title: Explain
          description: Add the reasons of `/similar` to each result's `reasons`.
          default: false
        company:
          oneOf:
          - type: string
            maxLength: 1000
            minLength: 1
          - $ref: '#/components/schemas/CompanyIn'
          title: Company
          description: The company for sale. A `description` alone is enough.
      additionalProperties: false
      type: object
      required:
      - company
      title: BuyersRequest
    ChangeEvent:
      properties:
        type:
          type: string
          enum:
          - acquired
          - closed
          - entered
          - left
          - revalued
          title: Type
        id:
          type: string
          title: Id
        name:
          anyOf:
          - type: string
          - type: 'null'
          title: Name
        text:
          type: string
          title: Text
        date:
          anyOf:
          - type: string
          - type: 'null'
          title: Date
          description: The date of the deal or the value, where the data has one.
        buyer:
          anyOf:
          - type: string
          - type: 'null'
          title: Buyer
          description: The acquirer's id, if it is a stored company.
        previous_value:
          anyOf:
          - type: number
          - type: 'null'
          title: Previous Value
          description: The equity value then, in the answer's `currency`.
        value:
          anyOf:
          - type: number
          - type: 'null'
          title: Value
          description: The equity value now, in the answer's `currency`.
        change:
          anyOf:
          - type: number
          - type: 'null'
          title: Change
          description: 'In the company''s own currency: 0.1 is a rise of 10%.'
        private:
          type: boolean
          title: Private
          description: Whether the company has a row in the caller's workspace.
          default: false
      type: object
      required:
      - type
      - id
      - name
      - text
      - date
      - buyer
      - previous_value
      - value
      - change
      title: ChangeEvent
    ChangesAnswer:
      properties:
        snapshot:
          type: string
          title: Snapshot
          description: The id of the snapshot that this response was computed from.
        companies:
          $ref: '#/components/schemas/CompanySets'
        relations:
          $ref: '#/components/schemas/RelationSets'
        attributes:
          $ref: '#/components/schemas/AttributeSets'
        segments:
          $ref: '#/components/schemas/SegmentSets'
        successors:
          items:
            $ref: '#/components/schemas/SuccessorGroup'
          type: array
          title: Successors
        warnings:
          items:
            type: string
          type: array
          title: Warnings
        since:
          type: string
          title: Since
        baseline_snapshot:
          type: string
          title: Baseline Snapshot
          description: The snapshot that the earlier state is derived from.
        currency:
          type: string
          title: Currency
        events:
          items:
            $ref: '#/components/schemas/ChangeEvent'
          type: array
          title: Events
          description: By type; revaluations from the largest.
        event_counts:
          additionalProperties:
            type: integer
          type: object
          title: Event Counts
          description: The number of events of each type, regardless of `k`.
      type: object
      required:
      - snapshot
      - companies
      - relations
      - attributes
      - segments
      - successors
      - warnings
      - since
      - baseline_snapshot
      - currency
      - events
      - event_counts
      title: ChangesAnswer
    ChangesRequest:
      properties:
        format:
          type: string
          enum:
          - json
          - xlsx
          - csv
          title: Format
          description: '`xlsx` and `csv` return the results as a table.'
          default: json
        filter:
          anyOf:
          - additionalProperties:
              oneOf:
              - items:
                  anyOf:
                  - type: boolean
                  - type: integer
                  - type: number
                  - type: string
                    maxLength: 2000
                type: array
                maxItems: 10000
              - $ref: '#/components/schemas/Range'
              - anyOf:
                - type: boolean
                - type: integer
                - type: number
                - type: string
                  maxLength: 2000
            propertyNames:
              maxLength: 1000
              minLength: 1
            type: object
            maxProperties: 500
          - type: 'null'
          title: Filter
          description: "By column: a list of values, or `{\"min\": \u2026, \"max\": \u2026}` for a number."
        include_unknown:
          type: boolean
          title: Include Unknown
          description: Keep companies whose filtered value is unknown.
          default: false
        exclude:
          items:
            type: string
            maxLength: 1000
            minLength: 1
          type: array
          maxItems: 10000
          title: Exclude
          description: Stored companies to exclude.
          default: []
        since:
          type: string
          maxLength: 1000
          minLength: 1
          title: Since
          description: A date, such as `2025-03-24`, or the id of a snapshot.
        companies:
          anyOf:
          - items:
              type: string
              maxLength: 1000
              minLength: 1
            type: array
            maxItems: 10050
          - type: 'null'
          title: Companies
          description: Report on these companies only.
        k:
          type: integer
          maximum: 10000.0
          minimum: 1.0
          title: K
          description: The maximum number of events of each type, of relations in each set, and of companies whose
            attributes are compared.
          default: 1000
        min_change:
          type: number
          maximum: 100.0
          minimum: 0.0
          title: Min Change
          description: 'Omit revaluations below this fraction: 0.1 is 10% up or down.'
          default: 0
        currency:
          anyOf:
          - type: string
            pattern: ^[A-Za-z]{3}$
            description: An ISO 4217 code, such as `USD`.
          - type: 'null'
          title: Currency
          description: The currency of the events' values and of the amounts in `filter`.
        explain:
          type: boolean
          title: Explain
          description: 'Has no effect: each event states its reason in `text`.'
          default: false
        list:
          anyOf:
          - type: string
            maxLength: 1000
            minLength: 1
          - type: 'null'
          title: List
          description: 'The id of a saved list: report on its seeds and approved companies.'
      additionalProperties: false
      type: object
      required:
      - since
      title: ChangesRequest
    CompaniesDelete:
      properties:
        ids:
          items:
            type: string
            maxLength: 1000
            minLength: 1
          type: array
          maxItems: 10000
          minItems: 1
          title: Ids
      additionalProperties: false
      type: object
      required:
      - ids
      title: CompaniesDelete
    CompaniesWrite:
      properties:
        companies:
          items:
            $ref: '#/components/schemas/CompanyIn'
          type: array
          maxItems: 10000
          minItems: 1
          title: Companies
          description: Each needs an `id`.
      additionalProperties: false
      type: object
      required:
      - companies
      title: CompaniesWrite
    CompanyIn:
      properties:
        id:
          anyOf:
          - type: string
            maxLength: 1000
            minLength: 1
          - type: 'null'
          title: Id
        name:
          anyOf:
          - type: string
            maxLength: 2000
          - type: 'null'
          title: Name
        description:
          anyOf:
          - type: string
            maxLength: 100000
          - type: 'null'
          title: Description
        keywords:
          anyOf:
          - items:
              type: string
              maxLength: 2000
            type: array
            maxItems: 1000
          - type: string
            maxLength: 100000
          - type: 'null'
          title: Keywords
        website:
          anyOf:
          - type: string
            maxLength: 2000
          - type: 'null'
          title: Website
        sector:
          anyOf:
          - type: string
            maxLength: 2000
          - type: 'null'
          title: Sector
        industry:
          anyOf:
          - type: string
            maxLength: 2000
          - type: 'null'
          title: Industry
        country:
          anyOf:
          - type: string
            maxLength: 2000
          - type: 'null'
          title: Country
          description: A name or an ISO code.
        founded_year:
          anyOf:
          - type: integer
          - type: number
          - type: string
            maxLength: 2000
          - type: 'null'
          title: Founded Year
        employees:
          anyOf:
          - type: integer
          - type: number
          - type: string
            maxLength: 2000
          - type: 'null'
          title: Employees
        currency:
          anyOf:
          - type: string
            maxLength: 2000
          - type: 'null'
          title: Currency
        as_of:
          anyOf:
          - type: string
            maxLength: 40
            description: '`2011`, `2011-06` or `2011-06-30`.'
          - type: 'null'
          title: As Of
        funding_total:
          anyOf:
          - type: integer
          - type: number
          - type: string
            maxLength: 2000
          - type: 'null'
          title: Funding Total
        revenue:
          anyOf:
          - type: integer
          - type: number
          - type: string
            maxLength: 2000
          - type: 'null'
          title: Revenue
        revenue_growth:
          anyOf:
          - type: integer
          - type: number
          - type: string
            maxLength: 2000
          - type: 'null'
          title: Revenue Growth
          description: 0.1 is 10%.
        gross_profit:
          anyOf:
          - type: integer
          - type: number
          - type: string
            maxLength: 2000
          - type: 'null'
          title: Gross Profit
        ebitda:
          anyOf:
          - type: integer
          - type: number
          - type: string
            maxLength: 2000
          - type: 'null'
          title: Ebitda
        net_income:
          anyOf:
          - type: integer
          - type: number
          - type: string
            maxLength: 2000
          - type: 'null'
          title: Net Income
        free_cash_flow:
          anyOf:
          - type: integer
          - type: number
          - type: string
            maxLength: 2000
          - type: 'null'
          title: Free Cash Flow
        book_value:
          anyOf:
          - type: integer
          - type: number
          - type: string
            maxLength: 2000
          - type: 'null'
          title: Book Value
        total_assets:
          anyOf:
          - type: integer
          - type: number
          - type: string
            maxLength: 2000
          - type: 'null'
          title: Total Assets
        debt:
          anyOf:
          - type: integer
          - type: number
          - type: string
            maxLength: 2000
          - type: 'null'
          title: Debt
        cash:
          anyOf:
          - type: integer
          - type: number
          - type: string
            maxLength: 2000
          - type: 'null'
          title: Cash
        equity_value:
          anyOf:
          - type: integer
          - type: number
          - type: string
            maxLength: 2000
          - type: 'null'
          title: Equity Value
        enterprise_value:
          anyOf:
          - type: integer
          - type: number
          - type: string
            maxLength: 2000
          - type: 'null'
          title: Enterprise Value
        value_basis:
          anyOf:
          - type: string
            maxLength: 2000
          - type: 'null'
          title: Value Basis
          description: '`market`, `round` or `deal`.'
        financials_as_of:
          anyOf:
          - type: string
            maxLength: 40
            description: '`2011`, `2011-06` or `2011-06-30`.'
          - type: 'null'
          title: Financials As Of
        status:
          anyOf:
          - type: string
            maxLength: 2000
          - type: 'null'
          title: Status
        ownership:
          anyOf:
          - type: string
            maxLength: 2000
          - type: 'null'
          title: Ownership
        attributes:
          anyOf:
          - additionalProperties: true
            type: object
          - type: 'null'
          title: Attributes
          description: Attributes may also be nested here.
        relations:
          anyOf:
          - items:
              $ref: '#/components/schemas/RelationIn'
            type: array
            maxItems: 10000
          - type: 'null'
          title: Relations
        affiliations:
          anyOf:
          - items:
              $ref: '#/components/schemas/AffiliationIn'
            type: array
            maxItems: 10000
          - type: 'null'
          title: Affiliations
      additionalProperties: true
      type: object
      title: CompanyIn
      description: The columns of `companies`. Other keys are attributes, which are kept but are not model inputs.
    CompanyOut:
      properties:
        snapshot:
          anyOf:
          - type: string
          - type: 'null'
          title: Snapshot
          description: Null before the first build.
        id:
          type: string
          title: Id
        name:
          anyOf:
          - type: string
          - type: 'null'
          title: Name
        relations:
          anyOf:
          - items:
              additionalProperties: true
              type: object
            type: array
          - type: 'null'
          title: Relations
          description: Present with `links=true`.
        affiliations:
          anyOf:
          - items:
              additionalProperties: true
              type: object
            type: array
          - type: 'null'
          title: Affiliations
          description: Present with `links=true`.
        private_fields:
          anyOf:
          - items:
              type: string
            type: array
          - type: 'null'
          title: Private Fields
          description: The fields that come from your workspace's private row, if it has one.
      additionalProperties: true
      type: object
      required:
      - snapshot
      - id
      title: CompanyOut
      description: Every column of `companies`, then the company's attributes as top-level keys.
    CompanySets:
      properties:
        only_current:
          items:
            type: string
          type: array
          title: Only Current
          description: Only in the current portfolio, or the earlier state.
        only_target:
          items:
            type: string
          type: array
          title: Only Target
          description: Only in the target portfolio, or the present state.
        stable:
          items:
            type: string
          type: array
          title: Stable
          description: In both.
      type: object
      required:
      - only_current
      - only_target
      - stable
      title: CompanySets
    CompetitorResult:
      properties:
        id:
          anyOf:
          - type: string
          - type: 'null'
          title: Id
          description: Null for a company that the request described without one.
        name:
          anyOf:
          - type: string
          - type: 'null'
          title: Name
        description:
          anyOf:
          - type: string
          - type: 'null'
          title: Description
        website:
          anyOf:
          - type: string
          - type: 'null'
          title: Website
        sector:
          anyOf:
          - type: string
          - type: 'null'
          title: Sector
        industry:
          anyOf:
          - type: string
          - type: 'null'
          title: Industry
        country:
          anyOf:
          - type: string
          - type: 'null'
          title: Country
        founded_year:
          anyOf:
          - type: integer
          - type: 'null'
          title: Founded Year
        employees:
          anyOf:
          - type: integer
          - type: 'null'
          title: Employees
        status:
          anyOf:
          - type: string
          - type: 'null'
          title: Status
        acquirer:
          title: Acquirer
          description: The company's acquirer, if any.
        private:
          type: boolean
          title: Private
          description: Present, and true, if your workspace has a private row for it.
          default: false
        score:
          type: number
          maximum: 1.0
          minimum: 0.0
          title: Score
        reasons:
          anyOf:
          - items:
              $ref: '#/components/schemas/Reason'
            type: array
          - type: 'null'
          title: Reasons
          description: Present with `explain`.
        known:
          type: boolean
          title: Known
          description: Whether the data already records the two as competitors.
      additionalProperties: true
      type: object
      required:
      - id
      - score
      - known
      title: CompetitorResult
    CompetitorsAnswer:
      properties:
        snapshot:
          type: string
          title: Snapshot
          description: The id of the snapshot that this response was computed from.
        warnings:
          items:
            type: string
          type: array
          title: Warnings
          description: Reasons why this response may be less reliable.
        company:
          $ref: '#/components/schemas/Headline'
        results:
          items:
            $ref: '#/components/schemas/CompetitorResult'
          type: array
          title: Results
        excluded_unknown:
          type: integer
          title: Excluded Unknown
          description: The number of companies excluded because a filtered value is unknown.
      type: object
      required:
      - snapshot
      - warnings
      - company
      - results
      - excluded_unknown
      title: CompetitorsAnswer
    CompetitorsRequest:
      properties:
        filter:
          anyOf:
          - additionalProperties:
              oneOf:
              - items:
                  anyOf:
                  - type: boolean
                  - type: integer
                  - type: number
                  - type: string
                    maxLength: 2000
                type: array
                maxItems: 10000
              - $ref: '#/components/schemas/Range'
              - anyOf:
                - type: boolean
                - type: integer
                - type: number
                - type: string
                  maxLength: 2000
            propertyNames:
              maxLength: 1000
              minLength: 1
            type: object
            maxProperties: 500
          - type: 'null'
          title: Filter
          description: "By column: a list of values, or `{\"min\": \u2026, \"max\": \u2026}` for a number."
        include_unknown:
          type: boolean
          title: Include Unknown
          description: Keep companies whose filtered value is unknown.
          default: false
        exclude:
          items:
            type: string
            maxLength: 1000
            minLength: 1
          type: array
          maxItems: 10000
          title: Exclude
          description: Stored companies to exclude.
          default: []
        k:
          type: integer
          maximum: 10000.0
          minimum: 1.0
          title: K
          description: The number of results.
          default: 20
        terms:
          anyOf:
          - $ref: '#/components/schemas/Terms'
          - type: 'null'
          description: Words or phrases that results must, may or must not have.
        fields:
          items:
            type: string
            maxLength: 1000
            minLength: 1
          type: array
          maxItems: 100
          title: Fields
          description: Columns or attributes to add to each result.
          default: []
        currency:
          anyOf:
          - type: string
            pattern: ^[A-Za-z]{3}$
            description: An ISO 4217 code, such as `USD`.
          - type: 'null'
          title: Currency
          description: The currency of the amounts in `filter` and `fields`.
        explain:
          type: boolean
          title: Explain
          description: Add `reasons` to each result.
          default: false
        company:
          oneOf:
          - type: string
            maxLength: 1000
            minLength: 1
          - $ref: '#/components/schemas/CompanyIn'
          title: Company
        include_known:
          type: boolean
          title: Include Known
          description: Keep competitors that the data already records.
          default: true
      additionalProperties: false
      type: object
      required:
      - company
      title: CompetitorsRequest
    Edge:
      properties:
        source:
          type: string
          title: Source
        target:
          type: string
          title: Target
        type:
          type: string
          title: Type
          description: A relation's type, or an affiliation's kind.
        role:
          anyOf:
          - type: string
          - type: 'null'
          title: Role
        weight:
          anyOf:
          - type: number
          - type: 'null'
          title: Weight
        date:
          anyOf:
          - type: string
          - type: 'null'
          title: Date
        private:
          type: boolean
          title: Private
          description: Present, and true, if the link is your workspace's own.
          default: false
      type: object
      required:
      - source
      - target
      - type
      title: Edge
    ExplainedComparable:
      properties:
        revenue:
          anyOf:
          - type: number
          - type: 'null'
          title: Revenue
        revenue_growth:
          anyOf:
          - type: number
          - type: 'null'
          title: Revenue Growth
          description: 0.1 is 10%.
        ebitda:
          anyOf:
          - type: number
          - type: 'null'
          title: Ebitda
        net_income:
          anyOf:
          - type: number
          - type: 'null'
          title: Net Income
        book_value:
          anyOf:
          - type: number
          - type: 'null'
          title: Book Value
        debt:
          anyOf:
          - type: number
          - type: 'null'
          title: Debt
        cash:
          anyOf:
          - type: number
          - type: 'null'
          title: Cash
        id:
          type: string
          title: Id
          description: For an object without an id, its position in the request, such as `peers[2]`.
        name:
          type: string
          title: Name
        industry:
          anyOf:
          - type: string
          - type: 'null'
          title: Industry
        country:
          anyOf:
          - type: string
          - type: 'null'
          title: Country
        similarity:
          type: number
          title: Similarity
          description: Text similarity to the company, from 0 to 1.
        weight:
          type: number
          title: Weight
          description: Its share in the statistics; equal among peers that you name.
        as_of:
          anyOf:
          - type: string
          - type: 'null'
          title: As Of
          description: The date of its value.
        basis:
          type: string
          enum:
          - market
          - round
          - deal
          - unstated
          title: Basis
        stale:
          type: boolean
          title: Stale
          description: Its value is much older than the date of the estimate.
        equity_value:
          anyOf:
          - type: number
          - type: 'null'
          title: Equity Value
        enterprise_value:
          anyOf:
          - type: number
          - type: 'null'
          title: Enterprise Value
        multiples:
          additionalProperties:
            $ref: '#/components/schemas/PeerMultiple'
          propertyNames:
            enum:
            - ev_revenue
            - ev_ebitda
            - pe
            - pb
            - value
          type: object
          title: Multiples
        flags:
          items:
            type: string
          type: array
          title: Flags
          default: []
        private:
          type: boolean
          title: Private
          description: Your workspace added the company, or overrides its fields.
          default: false
        reasons:
          anyOf:
          - items:
              $ref: '#/components/schemas/Reason'
            type: array
          - type: 'null'
          title: Reasons
          description: Given with `explain`.
      type: object
      required:
      - id
      - name
      - similarity
      - weight
      - as_of
      - basis
      - stale
      - equity_value
      - enterprise_value
      - multiples
      title: ExplainedComparable
    Facet:
      properties:
        column:
          type: string
          title: Column
        kind:
          type: string
          title: Kind
          description: '`category`, `number` or `money`.'
        values:
          anyOf:
          - items: {}
            type: array
          - type: 'null'
          title: Values
          description: A category's most frequent values.
      additionalProperties: true
      type: object
      required:
      - column
      - kind
      title: Facet
    FacetsAnswer:
      properties:
        snapshot:
          type: string
          title: Snapshot
          description: The id of the snapshot that this response was computed from.
        companies:
          type: integer
          title: Companies
          description: The number of companies.
        facets:
          items:
            $ref: '#/components/schemas/Facet'
          type: array
          title: Facets
      type: object
      required:
      - snapshot
      - companies
      - facets
      title: FacetsAnswer
    FieldError:
      properties:
        field:
          title: Field
          type: string
        message:
          title: Message
          type: string
      required:
      - field
      - message
      title: FieldError
      type: object
    GapAttribute:
      properties:
        company:
          type: string
          title: Company
        name:
          type: string
          title: Name
        value:
          title: Value
      type: object
      required:
      - company
      - name
      - value
      title: GapAttribute
      description: One value of one company. A changed value is in both `only_current` and `only_target`.
    GapRelation:
      properties:
        source:
          type: string
          title: Source
        target:
          type: string
          title: Target
        type:
          anyOf:
          - type: string
          - type: 'null'
          title: Type
      type: object
      required:
      - source
      - target
      - type
      title: GapRelation
    GapSegment:
      properties:
        label:
          type: string
          title: Label
        terms:
          items:
            type: string
          type: array
          title: Terms
          description: Its distinctive terms. Empty in `/changes`.
        companies:
          items:
            type: string
          type: array
          title: Companies
          description: Its members; in `/changes`, those that entered or left it.
        current_count:
          type: integer
          title: Current Count
        target_count:
          type: integer
          title: Target Count
      type: object
      required:
      - label
      - terms
      - companies
      - current_count
      - target_count
      title: GapSegment
    GapsAnswer:
      properties:
        snapshot:
          type: string
          title: Snapshot
          description: The id of the snapshot that this response was computed from.
        companies:
          $ref: '#/components/schemas/CompanySets'
        relations:
          $ref: '#/components/schemas/RelationSets'
        attributes:
          $ref: '#/components/schemas/AttributeSets'
        segments:
          $ref: '#/components/schemas/SegmentSets'
        successors:
          items:
            $ref: '#/components/schemas/SuccessorGroup'
          type: array
          title: Successors
        warnings:
          items:
            type: string
          type: array
          title: Warnings
        suggested_successors:
          items:
            $ref: '#/components/schemas/SuggestedPair'
          type: array
          title: Suggested Successors
          description: Empty if the request gave `successors`.
        names:
          additionalProperties:
            type: string
          type: object
          title: Names
          description: The name of each company, by id.
      type: object
      required:
      - snapshot
      - companies
      - relations
      - attributes
      - segments
      - successors
      - warnings
      - suggested_successors
      - names
      title: GapsAnswer
    GapsRequest:
      properties:
        format:
          type: string
          enum:
          - json
          - xlsx
          - csv
          title: Format
          description: '`xlsx` and `csv` return the results as a table.'
          default: json
        current:
          items:
            oneOf:
            - type: string
              maxLength: 1000
              minLength: 1
            - $ref: '#/components/schemas/CompanyIn'
          type: array
          maxItems: 1000
          title: Current
          description: The companies of the current portfolio.
        target:
          items:
            oneOf:
            - type: string
              maxLength: 1000
              minLength: 1
            - $ref: '#/components/schemas/CompanyIn'
          type: array
          maxItems: 1000
          title: Target
          description: The companies of the target portfolio.
        successors:
          anyOf:
          - items:
              items:
                type: string
                maxLength: 1000
                minLength: 1
              type: array
              maxItems: 2
              minItems: 2
            type: array
            maxItems: 10000
          - type: 'null'
          title: Successors
          description: Pairs of a predecessor in `current` and its successor in `target`. If omitted, pairs are
            suggested by similarity; `[]` means that there are none.
        explain:
          type: boolean
          title: Explain
          description: Add `reasons` to each suggested pair.
          default: false
      additionalProperties: false
      type: object
      required:
      - current
      - target
      title: GapsRequest
    Goal:
      properties:
        description:
          anyOf:
          - type: string
            maxLength: 100000
          - type: 'null'
          title: Description
          description: What the acquired company should do.
        company:
          anyOf:
          - oneOf:
            - type: string
              maxLength: 1000
              minLength: 1
            - $ref: '#/components/schemas/CompanyIn'
          - type: 'null'
          title: Company
          description: This company if it can be acquired, and otherwise one like it.
        filter:
          anyOf:
          - additionalProperties:
              oneOf:
              - items:
                  anyOf:
                  - type: boolean
                  - type: integer
                  - type: number
                  - type: string
                    maxLength: 2000
                type: array
                maxItems: 10000
              - $ref: '#/components/schemas/Range'
              - anyOf:
                - type: boolean
                - type: integer
                - type: number
                - type: string
                  maxLength: 2000
            propertyNames:
              maxLength: 1000
              minLength: 1
            type: object
            maxProperties: 500
          - type: 'null'
          title: Filter
          description: Conditions that the acquired company must meet.
        include_unknown:
          type: boolean
          title: Include Unknown
          description: Keep companies whose filtered value is unknown.
          default: false
      additionalProperties: false
      type: object
      title: Goal
      description: A business to acquire. It needs a `description` or a `company`.
    GraphAnswer:
      properties:
        snapshot:
          type: string
          title: Snapshot
          description: The id of the snapshot that this response was computed from.
        nodes:
          items:
            $ref: '#/components/schemas/Node'
          type: array
          title: Nodes
          description: The company itself comes first.
        edges:
          items:
            $ref: '#/components/schemas/Edge'
          type: array
          title: Edges
        omitted:
          type: integer
          title: Omitted
          description: The number of links omitted to stay within `limit`.
      type: object
      required:
      - snapshot
      - nodes
      - edges
      - omitted
      title: GraphAnswer
    Headline:
      properties:
        id:
          anyOf:
          - type: string
          - type: 'null'
          title: Id
          description: Null for a company that the request described without one.
        name:
          anyOf:
          - type: string
          - type: 'null'
          title: Name
        description:
          anyOf:
          - type: string
          - type: 'null'
          title: Description
        website:
          anyOf:
          - type: string
          - type: 'null'
          title: Website
        sector:
          anyOf:
          - type: string
          - type: 'null'
          title: Sector
        industry:
          anyOf:
          - type: string
          - type: 'null'
          title: Industry
        country:
          anyOf:
          - type: string
          - type: 'null'
          title: Country
        founded_year:
          anyOf:
          - type: integer
          - type: 'null'
          title: Founded Year
        employees:
          anyOf:
          - type: integer
          - type: 'null'
          title: Employees
        status:
          anyOf:
          - type: string
          - type: 'null'
          title: Status
        acquirer:
          title: Acquirer
          description: The company's acquirer, if any.
        private:
          type: boolean
          title: Private
          description: Present, and true, if your workspace has a private row for it.
          default: false
      additionalProperties: true
      type: object
      required:
      - id
      title: Headline
      description: A company's summary, as results list it. An unknown column is null or absent.
    Health:
      properties:
        status:
          type: string
          title: Status
      type: object
      required:
      - status
      title: Health
    HistoryAnswer:
      properties:
        snapshot:
          type: string
          title: Snapshot
          description: The id of the snapshot that this response was computed from.
        results:
          items:
            additionalProperties: true
            type: object
          type: array
          title: Results
          description: The figures that imports and writes replaced, each with the time it was `replaced`, then
            the imported history; each newest first.
      type: object
      required:
      - snapshot
      - results
      title: HistoryAnswer
    ImportAnswer:
      properties:
        report:
          items:
            type: string
          type: array
          title: Report
          description: How each column was read, and what changed.
      type: object
      required:
      - report
      title: ImportAnswer
    Influence:
      properties:
        id:
          type: string
          title: Id
        name:
          type: string
          title: Name
        kind:
          type: string
          title: Kind
        link:
          anyOf:
          - type: string
          - type: 'null'
          title: Link
          description: Its role or relation; null if the link is indirect.
        weight:
          type: number
          title: Weight
          description: Its share in the effects of all of them.
        effect:
          type: number
          title: Effect
          description: "On HM\xB2's value, relative to an average neighbor; 0.1 is +10%."
      type: object
      required:
      - id
      - name
      - kind
      - link
      - weight
      - effect
      title: Influence
      description: "A company, person or investor that affected HM\xB2's value."
    Interval:
      properties:
        estimate:
          type: number
          title: Estimate
        low:
          type: number
          title: Low
        high:
          type: number
          title: High
      type: object
      required:
      - estimate
      - low
      - high
      title: Interval
      description: An estimate with its 80% interval.
    Job:
      properties:
        id:
          type: string
          title: Id
        kind:
          type: string
          enum:
          - import
          - build
          title: Kind
        options:
          additionalProperties: true
          type: object
          title: Options
        state:
          type: string
          enum:
          - queued
          - running
          - done
          - failed
          - cancelled
          title: State
          default: queued
        created:
          type: string
          title: Created
        ended:
          anyOf:
          - type: string
          - type: 'null'
          title: Ended
        stage:
          anyOf:
          - type: string
          - type: 'null'
          title: Stage
          description: The current stage. `done` and `total` give its progress.
        done:
          type: integer
          title: Done
          default: 0
        total:
          type: integer
          title: Total
          default: 0
        cancelling:
          type: boolean
          title: Cancelling
          description: Cancellation was requested; the job stops at its next step.
          default: false
        report:
          items:
            type: string
          type: array
          title: Report
          description: 'The import report: the column mapping and the changed rows.'
          default: []
        snapshot:
          anyOf:
          - type: string
          - type: 'null'
          title: Snapshot
          description: The id of the snapshot that the job published.
        error:
          anyOf:
          - type: string
          - type: 'null'
          title: Error
          description: The cause of a failure, and its remedy.
      type: object
      required:
      - kind
      - options
      title: Job
    JobsAnswer:
      properties:
        results:
          items:
            $ref: '#/components/schemas/Job'
          type: array
          title: Results
      type: object
      required:
      - results
      title: JobsAnswer
    KnownValue:
      properties:
        equity_value:
          type: number
          title: Equity Value
        as_of:
          anyOf:
          - type: string
          - type: 'null'
          title: As Of
        basis:
          type: string
          enum:
          - market
          - round
          - deal
          - unstated
          title: Basis
        gap:
          type: number
          title: Gap
          description: Estimate divided by known value, minus 1.
      type: object
      required:
      - equity_value
      - as_of
      - basis
      - gap
      title: KnownValue
      description: The company's own recorded value, which the estimate does not use.
    LastValue:
      properties:
        equity_value:
          type: number
          maximum: 1.0e+18
          exclusiveMinimum: 0.0
          title: Equity Value
          description: In the currency of the response.
        as_of:
          type: string
          maxLength: 40
          title: As Of
          description: '`2011`, `2011-06` or `2011-06-30`.'
      additionalProperties: false
      type: object
      required:
      - equity_value
      - as_of
      title: LastValue
      description: An earlier round, deal or mark.
    Level:
      properties:
        most_likely:
          type: integer
          title: Most Likely
          description: A zero-based index into `bands`.
        bands:
          items:
            $ref: '#/components/schemas/Band'
          type: array
          title: Bands
      type: object
      required:
      - most_likely
      - bands
      title: Level
      description: The probability that the equity value lies in each quartile of the population's values.
    ListIn:
      properties:
        name:
          type: string
          maxLength: 1000
          minLength: 1
          title: Name
        seeds:
          items:
            type: string
            maxLength: 1000
            minLength: 1
          type: array
          maxItems: 50
          title: Seeds
          description: Stored companies.
          default: []
        verdicts:
          additionalProperties:
            type: string
            enum:
            - approved
            - rejected
          propertyNames:
            maxLength: 1000
            minLength: 1
          type: object
          maxProperties: 10000
          title: Verdicts
          description: By company.
          default: {}
        filter:
          anyOf:
          - additionalProperties:
              oneOf:
              - items:
                  anyOf:
                  - type: boolean
                  - type: integer
                  - type: number
                  - type: string
                    maxLength: 2000
                type: array
                maxItems: 10000
              - $ref: '#/components/schemas/Range'
              - anyOf:
                - type: boolean
                - type: integer
                - type: number
                - type: string
                  maxLength: 2000
            propertyNames:
              maxLength: 1000
              minLength: 1
            type: object
            maxProperties: 500
          - type: 'null'
          title: Filter
        shared:
          type: boolean
          title: Shared
          description: Let the next build learn from the seeds and approved companies.
          default: false
      additionalProperties: false
      type: object
      required:
      - name
      title: ListIn
    ListOut:
      properties:
        id:
          type: string
          title: Id
        name:
          type: string
          title: Name
        seeds:
          items:
            type: string
          type: array
          title: Seeds
        verdicts:
          additionalProperties:
            type: string
            enum:
            - approved
            - rejected
          type: object
          title: Verdicts
        filter:
          anyOf:
          - additionalProperties:
              oneOf:
              - items:
                  anyOf:
                  - type: boolean
                  - type: integer
                  - type: number
                  - type: string
                    maxLength: 2000
                type: array
                maxItems: 10000
              - $ref: '#/components/schemas/Range'
              - anyOf:
                - type: boolean
                - type: integer
                - type: number
                - type: string
                  maxLength: 2000
            propertyNames:
              maxLength: 1000
              minLength: 1
            type: object
            maxProperties: 500
          - type: 'null'
          title: Filter
        shared:
          type: boolean
          title: Shared
        names:
          additionalProperties:
            type: string
          type: object
          title: Names
          description: The name of each company above, by id.
        etag:
          anyOf:
          - type: string
          - type: 'null'
          title: Etag
          description: The list's `ETag`, for `If-Match`.
        warnings:
          items:
            type: string
          type: array
          title: Warnings
          description: Present if part of the stored list could not be read.
          default: []
      type: object
      required:
      - id
      - name
      - seeds
      - verdicts
      - shared
      - names
      title: ListOut
    Listed:
      properties:
        id:
          type: string
          title: Id
        state:
          type: string
          title: State
        size:
          type: integer
          title: Size
        created:
          anyOf:
          - type: string
          - type: 'null'
          title: Created
        revision:
          anyOf:
          - type: integer
          - type: 'null'
          title: Revision
        counts:
          additionalProperties:
            type: integer
          type: object
          title: Counts
        validation:
          additionalProperties:
            type: number
          type: object
          title: Validation
      type: object
      required:
      - id
      - state
      - size
      - created
      - revision
      - counts
      - validation
      title: Listed
    ListsAnswer:
      properties:
        results:
          items:
            $ref: '#/components/schemas/ListOut'
          type: array
          title: Results
        next_cursor:
          anyOf:
          - type: string
          - type: 'null'
          title: Next Cursor
          description: Null on the last page.
      type: object
      required:
      - results
      title: ListsAnswer
    MapAnswer:
      properties:
        snapshot:
          type: string
          title: Snapshot
          description: The id of the snapshot that this response was computed from.
        points:
          items:
            $ref: '#/components/schemas/Point'
          type: array
          title: Points
          description: In request order. Only the distances are meaningful.
      type: object
      required:
      - snapshot
      - points
      title: MapAnswer
    MapRequest:
      properties:
        companies:
          items:
            oneOf:
            - type: string
              maxLength: 1000
              minLength: 1
            - $ref: '#/components/schemas/CompanyIn'
          type: array
          maxItems: 1000
          minItems: 1
          title: Companies
      additionalProperties: false
      type: object
      required:
      - companies
      title: MapRequest
    MarketSegment:
      properties:
        label:
          type: string
          title: Label
        terms:
          items:
            type: string
          type: array
          title: Terms
          description: The words and phrases that set it apart, most distinctive first.
        size:
          type: integer
          title: Size
          description: The number of companies.
        share:
          type: number
          title: Share
          description: Its fraction of the companies divided.
        companies:
          items:
            type: string
          type: array
          title: Companies
          description: Their ids, most typical first.
        leaders:
          items:
            $ref: '#/components/schemas/Headline'
          type: array
          title: Leaders
          description: Up to five of the largest companies, with `fields`.
        leaders_by:
          type: string
          title: Leaders By
          description: 'What ranks the leaders: `revenue`, `equity_value`, or `prominence` (links and size).'
        seeds:
          items:
            type: integer
          type: array
          title: Seeds
          description: The indexes of the seeds that are closest to this segment.
        totals:
          additionalProperties:
            $ref: '#/components/schemas/SegmentTotal'
          type: object
          title: Totals
          description: For `revenue`, `equity_value`, `funding_total` and `employees`, where any is known.
        growth:
          anyOf:
          - $ref: '#/components/schemas/SegmentStatistic'
          - type: 'null'
          description: Of `revenue_growth`; 0.1 is 10%.
        founded_year:
          anyOf:
          - $ref: '#/components/schemas/SegmentStatistic'
          - type: 'null'
        multiples:
          additionalProperties:
            $ref: '#/components/schemas/SegmentStatistic'
          type: object
          title: Multiples
          description: By the names of `/valuation`'s multiples, where at least three companies have one.
        reasons:
          anyOf:
          - items:
              $ref: '#/components/schemas/Reason'
            type: array
          - type: 'null'
          title: Reasons
          description: Present with `explain`.
      type: object
      required:
      - label
      - terms
      - size
      - share
      - companies
      - leaders
      - leaders_by
      - seeds
      - totals
      - growth
      - founded_year
      - multiples
      title: MarketSegment
    MatchAnswer:
      properties:
        snapshot:
          type: string
          title: Snapshot
          description: The id of the snapshot that this response was computed from.
        warnings:
          items:
            type: string
          type: array
          title: Warnings
          description: Reasons why this response may be less reliable.
        results:
          items:
            $ref: '#/components/schemas/MatchResult'
          type: array
          title: Results
          description: One for each row, in order.
        matched:
          type: integer
          title: Matched
          description: The number of results that have an `id`.
      type: object
      required:
      - snapshot
      - warnings
      - results
      - matched
      title: MatchAnswer
    MatchCandidate:
      properties:
        id:
          anyOf:
          - type: string
          - type: 'null'
          title: Id
          description: Null for a company that the request described without one.
        name:
          anyOf:
          - type: string
          - type: 'null'
          title: Name
        description:
          anyOf:
          - type: string
          - type: 'null'
          title: Description
        website:
          anyOf:
          - type: string
          - type: 'null'
          title: Website
        sector:
          anyOf:
          - type: string
          - type: 'null'
          title: Sector
        industry:
          anyOf:
          - type: string
          - type: 'null'
          title: Industry
        country:
          anyOf:
          - type: string
          - type: 'null'
          title: Country
        founded_year:
          anyOf:
          - type: integer
          - type: 'null'
          title: Founded Year
        employees:
          anyOf:
          - type: integer
          - type: 'null'
          title: Employees
        status:
          anyOf:
          - type: string
          - type: 'null'
          title: Status
        acquirer:
          title: Acquirer
          description: The company's acquirer, if any.
        private:
          type: boolean
          title: Private
          description: Present, and true, if your workspace has a private row for it.
          default: false
        confidence:
          type: number
          maximum: 1.0
          minimum: 0.0
          title: Confidence
          description: The probability that the row is this company.
        reasons:
          anyOf:
          - items:
              $ref: '#/components/schemas/Reason'
            type: array
          - type: 'null'
          title: Reasons
          description: Present with `explain`.
      additionalProperties: true
      type: object
      required:
      - id
      - confidence
      title: MatchCandidate
    MatchRequest:
      properties:
        format:
          type: string
          enum:
          - json
          - xlsx
          - csv
          title: Format
          description: '`xlsx` and `csv` return the results as a table.'
          default: json
        filter:
          anyOf:
          - additionalProperties:
              oneOf:
              - items:
                  anyOf:
                  - type: boolean
                  - type: integer
                  - type: number
                  - type: string
                    maxLength: 2000
                type: array
                maxItems: 10000
              - $ref: '#/components/schemas/Range'
              - anyOf:
                - type: boolean
                - type: integer
                - type: number
                - type: string
                  maxLength: 2000
            propertyNames:
              maxLength: 1000
              minLength: 1
            type: object
            maxProperties: 500
          - type: 'null'
          title: Filter
          description: "By column: a list of values, or `{\"min\": \u2026, \"max\": \u2026}` for a number."
        include_unknown:
          type: boolean
          title: Include Unknown
          description: Keep companies whose filtered value is unknown.
          default: false
        exclude:
          items:
            type: string
            maxLength: 1000
            minLength: 1
          type: array
          maxItems: 10000
          title: Exclude
          description: Stored companies to exclude.
          default: []
        rows:
          items:
            oneOf:
            - $ref: '#/components/schemas/MatchRow'
            - type: string
              maxLength: 2000
          type: array
          maxItems: 10000
          minItems: 1
          title: Rows
          description: Objects, or texts that may each be an id, domain, name or ticker.
        min_confidence:
          type: number
          maximum: 1.0
          minimum: 0.5
          title: Min Confidence
          description: '`id` is null below this `confidence`.'
          default: 0.7
        fields:
          items:
            type: string
            maxLength: 1000
            minLength: 1
          type: array
          maxItems: 100
          title: Fields
          description: Columns or attributes to add to each candidate.
          default: []
        currency:
          anyOf:
          - type: string
            pattern: ^[A-Za-z]{3}$
            description: An ISO 4217 code, such as `USD`.
          - type: 'null'
          title: Currency
          description: The currency of the amounts in `filter` and `fields`.
        explain:
          type: boolean
          title: Explain
          description: Add `reasons` to each result and candidate.
          default: false
      additionalProperties: false
      type: object
      required:
      - rows
      title: MatchRequest
    MatchResult:
      properties:
        index:
          type: integer
          title: Index
          description: The row's index in the request, from 0.
        query:
          anyOf:
          - type: string
          - type: 'null'
          title: Query
          description: The row's name, or else its website, ticker or id.
        id:
          anyOf:
          - type: string
          - type: 'null'
          title: Id
          description: The matched company. Null if `confidence` is below `min_confidence`.
        name:
          anyOf:
          - type: string
          - type: 'null'
          title: Name
          description: The matched company's stored name.
        private:
          type: boolean
          title: Private
          description: Whether the matched company has data of your workspace.
          default: false
        confidence:
          type: number
          maximum: 1.0
          minimum: 0.0
          title: Confidence
          description: The probability that the row is the first candidate; 0 if there is none.
        candidates:
          items:
            $ref: '#/components/schemas/MatchCandidate'
          type: array
          title: Candidates
          description: Up to five companies, most probable first.
        reasons:
          anyOf:
          - items:
              $ref: '#/components/schemas/Reason'
            type: array
          - type: 'null'
          title: Reasons
          description: Present with `explain`.
      type: object
      required:
      - index
      - query
      - id
      - name
      - confidence
      - candidates
      title: MatchResult
    MatchRow:
      properties:
        name:
          anyOf:
          - type: string
            maxLength: 2000
          - type: 'null'
          title: Name
          description: A legal, everyday or former name.
        website:
          anyOf:
          - type: string
            maxLength: 2000
          - type: 'null'
          title: Website
          description: A domain, URL or email address.
        ticker:
          anyOf:
          - type: string
            maxLength: 2000
          - type: 'null'
          title: Ticker
          description: Such as `AAPL`, `NYSE:BRK.B` or `VOD.L`.
        country:
          anyOf:
          - type: string
            maxLength: 2000
          - type: 'null'
          title: Country
          description: A name or an ISO code.
        description:
          anyOf:
          - type: string
            maxLength: 100000
          - type: 'null'
          title: Description
          description: It tells apart companies with one name.
        id:
          anyOf:
          - type: string
            maxLength: 2000
          - type: 'null'
          title: Id
          description: It supports the stored company with that id, unless the name disagrees.
      additionalProperties: false
      type: object
      title: MatchRow
      description: A row of another list. A blank or unreadable value counts as unknown.
    Method:
      properties:
        name:
          type: string
          enum:
          - comparables
          - learned
          - hm2
          title: Name
        label:
          type: string
          title: Label
        value:
          type: number
          title: Value
        weight:
          type: number
          title: Weight
        median_error:
          anyOf:
          - type: number
          - type: 'null'
          title: Median Error
          description: Before debt, on held-out companies with the same inputs; 0.3 is 30%.
      type: object
      required:
      - name
      - label
      - value
      - weight
      title: Method
      description: One method's equity value. Weights sum to 1, and weight times value sums to the estimate.
    MultipleSummary:
      properties:
        name:
          type: string
          enum:
          - ev_revenue
          - ev_ebitda
          - pe
          - pb
          - value
          title: Name
        label:
          type: string
          title: Label
        count:
          type: integer
          title: Count
          description: Peers in the statistics.
        lower_quartile:
          anyOf:
          - type: number
          - type: 'null'
          title: Lower Quartile
        median:
          anyOf:
          - type: number
          - type: 'null'
          title: Median
        upper_quartile:
          anyOf:
          - type: number
          - type: 'null'
          title: Upper Quartile
        harmonic_mean:
          anyOf:
          - type: number
          - type: 'null'
          title: Harmonic Mean
        metric:
          anyOf:
          - type: number
          - type: 'null'
          title: Metric
          description: The company's own figure that the multiple applies to.
        enterprise_value:
          anyOf:
          - type: number
          - type: 'null'
          title: Enterprise Value
          description: Implied, if the multiple gives the value before debt.
        equity_value:
          anyOf:
          - $ref: '#/components/schemas/Interval'
          - type: 'null'
          description: Implied by the statistic, and by the two quartiles.
        weight:
          type: number
          title: Weight
          description: Weight times implied value sums to `base_value`. A multiple with 0 is a cross-check.
        reason:
          anyOf:
          - type: string
          - type: 'null'
          title: Reason
          description: Why it implies no value, if it doesn't.
      type: object
      required:
      - name
      - label
      - count
      - lower_quartile
      - median
      - upper_quartile
      - harmonic_mean
      - metric
      - enterprise_value
      - equity_value
      - weight
      title: MultipleSummary
      description: One multiple across the peers, and the value that it implies before any adjustment.
    Node:
      properties:
        key:
          type: string
          title: Key
          description: Unique in the graph; edges refer to it.
        id:
          type: string
          title: Id
        name:
          type: string
          title: Name
        kind:
          type: string
          title: Kind
          description: '`company`, or the kind of party.'
        private:
          type: boolean
          title: Private
          description: Present, and true, if your workspace has a private row for it.
          default: false
      type: object
      required:
      - key
      - id
      - name
      - kind
      title: Node
    PeerChange:
      properties:
        id:
          type: string
          title: Id
        name:
          type: string
          title: Name
        change:
          type: number
          title: Change
          description: Of its value over the period, in its own currency. 0.1 is 10%.
        weight:
          type: number
          title: Weight
          description: Its share of the `peers` factor, which is a geometric mean.
        private:
          type: boolean
          title: Private
          description: Whether the caller's workspace has its own data on this company.
      type: object
      required:
      - id
      - name
      - change
      - weight
      - private
      title: PeerChange
      description: A peer whose change in value is applied.
    PeerMultiple:
      properties:
        value:
          anyOf:
          - type: number
          - type: 'null'
          title: Value
          description: Null where it can't be computed or is not meaningful.
        status:
          type: string
          enum:
          - used
          - missing
          - not_meaningful
          - outlier
          - suspect
          - unsuitable
          title: Status
          description: Only `used` multiples enter the statistics.
        use:
          type: number
          title: Use
          description: 'Times the peer''s weight: 1 or 0, or between them at an outlier''s limit.'
          default: 1
        reason:
          anyOf:
          - type: string
          - type: 'null'
          title: Reason
      type: object
      required:
      - value
      - status
      title: PeerMultiple
    PlanAnswer:
      properties:
        snapshot:
          type: string
          title: Snapshot
          description: The id of the snapshot that this response was computed from.
        currency:
          type: string
          title: Currency
        control_premium:
          type: number
          title: Control Premium
          description: The premium used, unless a step states another.
        steps:
          items:
            $ref: '#/components/schemas/PlanStep'
          type: array
          title: Steps
        years:
          items:
            $ref: '#/components/schemas/PlanYear'
          type: array
          title: Years
        total_cost:
          $ref: '#/components/schemas/Interval'
          description: The sums of the steps' estimates and bounds.
        unmet_goals:
          items:
            type: integer
          type: array
          title: Unmet Goals
          description: Indexes into `goals`, or into `target`.
        unmet_reasons:
          items:
            $ref: '#/components/schemas/UnmetGoal'
          type: array
          title: Unmet Reasons
          description: The binding constraint of each unmet goal.
        is_optimal:
          type: boolean
          title: Is Optimal
          description: False if the solver stopped at its limit with a feasible plan.
        warnings:
          items:
            type: string
          type: array
          title: Warnings
      type: object
      required:
      - snapshot
      - currency
      - control_premium
      - steps
      - years
      - total_cost
      - unmet_goals
      - unmet_reasons
      - is_optimal
      - warnings
      title: PlanAnswer
    PlanRequest:
      properties:
        format:
          type: string
          enum:
          - json
          - xlsx
          - csv
          title: Format
          description: '`xlsx` and `csv` return the results as a table.'
          default: json
        filter:
          anyOf:
          - additionalProperties:
              oneOf:
              - items:
                  anyOf:
                  - type: boolean
                  - type: integer
                  - type: number
                  - type: string
                    maxLength: 2000
                type: array
                maxItems: 10000
              - $ref: '#/components/schemas/Range'
              - anyOf:
                - type: boolean
                - type: integer
                - type: number
                - type: string
                  maxLength: 2000
            propertyNames:
              maxLength: 1000
              minLength: 1
            type: object
            maxProperties: 500
          - type: 'null'
          title: Filter
          description: "By column: a list of values, or `{\"min\": \u2026, \"max\": \u2026}` for a number."
        include_unknown:
          type: boolean
          title: Include Unknown
          description: Keep companies whose filtered value is unknown.
          default: false
        exclude:
          items:
            type: string
            maxLength: 1000
            minLength: 1
          type: array
          maxItems: 10000
          title: Exclude
          description: Stored companies to exclude.
          default: []
        current:
          items:
            oneOf:
            - type: string
              maxLength: 1000
              minLength: 1
            - $ref: '#/components/schemas/CompanyIn'
          type: array
          maxItems: 1000
          title: Current
          description: The companies owned now.
          default: []
        goals:
          anyOf:
          - items:
              $ref: '#/components/schemas/Goal'
            type: array
            maxItems: 50
            minItems: 1
          - type: 'null'
          title: Goals
        target:
          anyOf:
          - items:
              oneOf:
              - type: string
                maxLength: 1000
                minLength: 1
              - $ref: '#/components/schemas/CompanyIn'
            type: array
            maxItems: 1000
          - type: 'null'
          title: Target
          description: The portfolio to reach, with up to 50 companies that are not owned now.
        successors:
          anyOf:
          - items:
              items:
                type: string
                maxLength: 1000
                minLength: 1
              type: array
              maxItems: 2
              minItems: 2
            type: array
            maxItems: 10000
          - type: 'null'
          title: Successors
          description: Pairs of a predecessor in `current` and its successor in `target`. If omitted, pairs are
            suggested by similarity; `[]` means that there are none.
        annual_budget:
          anyOf:
          - type: number
            minimum: 0.0
          - type: 'null'
          title: Annual Budget
          description: The limit on a year's estimated costs. Unspent money does not carry over.
        years:
          type: integer
          maximum: 30.0
          minimum: 1.0
          title: Years
          default: 5
        max_deals_per_year:
          anyOf:
          - type: integer
            maximum: 10000.0
            minimum: 0.0
          - type: 'null'
          title: Max Deals Per Year
          description: Counts acquisitions.
        control_premium:
          anyOf:
          - type: number
            maximum: 10.0
            minimum: 0.0
          - type: 'null'
          title: Control Premium
          description: Added to each valuation. By default 0.3, but 0 for a valuation from deal prices, which includes
            one.
        min_fit:
          anyOf:
          - type: number
            maximum: 1.0
            minimum: 0.0
          - type: 'null'
          title: Min Fit
          description: The least similarity score that meets a goal. By default, half the score of the goal's best
            match in the data, and at least 0.15.
        currency:
          anyOf:
          - type: string
            pattern: ^[A-Za-z]{3}$
            description: An ISO 4217 code, such as `USD`.
          - type: 'null'
          title: Currency
          description: The currency of the budget, the costs and the amounts in filters.
        explain:
          type: boolean
          title: Explain
          description: Add `reasons` to each acquisition that was searched for.
          default: false
      additionalProperties: false
      type: object
      title: PlanRequest
      description: Give either `goals` or `target`. `filter` and `exclude` apply to every company that is searched
        for.
    PlanStep:
      properties:
        action:
          type: string
          enum:
          - acquire
          - integrate
          - migrate
          - divest
          title: Action
          description: '`migrate` moves a predecessor''s business to its successors.'
        company:
          type: string
          title: Company
        name:
          anyOf:
          - type: string
          - type: 'null'
          title: Name
        private:
          type: boolean
          title: Private
          description: Whether the company has a row in the caller's workspace.
          default: false
        year:
          type: integer
          title: Year
          description: From 1.
        cost:
          $ref: '#/components/schemas/Interval'
          description: The valuation plus the control premium. 0 except for `acquire`.
        goals:
          items:
            type: integer
          type: array
          title: Goals
          description: Indexes into `goals`, or into `target`.
        requires:
          items:
            type: integer
          type: array
          title: Requires
          description: The indexes of the earlier steps that this one depends on.
        text:
          type: string
          title: Text
        fit:
          anyOf:
          - type: number
          - type: 'null'
          title: Fit
          description: 'For `acquire`: the lowest similarity to its goals.'
        control_premium:
          anyOf:
          - type: number
          - type: 'null'
          title: Control Premium
          description: 'For `acquire`: the premium included in `cost`.'
        proceeds:
          anyOf:
          - $ref: '#/components/schemas/Interval'
          - type: 'null'
          description: 'For `divest`: the valuation. It funds no acquisition.'
        alternatives:
          items:
            $ref: '#/components/schemas/Alternative'
          type: array
          title: Alternatives
        reasons:
          anyOf:
          - items:
              $ref: '#/components/schemas/Reason'
            type: array
          - type: 'null'
          title: Reasons
          description: Present with `explain`.
      type: object
      required:
      - action
      - company
      - name
      - year
      - cost
      - goals
      - requires
      - text
      - fit
      - control_premium
      - proceeds
      - alternatives
      title: PlanStep
    PlanYear:
      properties:
        year:
          type: integer
          title: Year
        deal_count:
          type: integer
          title: Deal Count
        cost:
          $ref: '#/components/schemas/Interval'
          description: The sums of the steps' estimates and bounds.
      type: object
      required:
      - year
      - deal_count
      - cost
      title: PlanYear
    Point:
      properties:
        id:
          anyOf:
          - type: string
          - type: 'null'
          title: Id
          description: Null for a company that the request described without one.
        name:
          anyOf:
          - type: string
          - type: 'null'
          title: Name
        description:
          anyOf:
          - type: string
          - type: 'null'
          title: Description
        website:
          anyOf:
          - type: string
          - type: 'null'
          title: Website
        sector:
          anyOf:
          - type: string
          - type: 'null'
          title: Sector
        industry:
          anyOf:
          - type: string
          - type: 'null'
          title: Industry
        country:
          anyOf:
          - type: string
          - type: 'null'
          title: Country
        founded_year:
          anyOf:
          - type: integer
          - type: 'null'
          title: Founded Year
        employees:
          anyOf:
          - type: integer
          - type: 'null'
          title: Employees
        status:
          anyOf:
          - type: string
          - type: 'null'
          title: Status
        acquirer:
          title: Acquirer
          description: The company's acquirer, if any.
        private:
          type: boolean
          title: Private
          description: Present, and true, if your workspace has a private row for it.
          default: false
        x:
          type: number
          title: X
        y:
          type: number
          title: Y
      additionalProperties: true
      type: object
      required:
      - id
      - x
      - y
      title: Point
    Population:
      properties:
        description:
          type: string
          title: Description
        basis:
          type: string
          enum:
          - market
          - round
          - deal
          - unstated
          title: Basis
        count:
          type: integer
          title: Count
        smallest:
          type: number
          title: Smallest
        largest:
          type: number
          title: Largest
        first_date:
          anyOf:
          - type: string
          - type: 'null'
          title: First Date
        last_date:
          anyOf:
          - type: string
          - type: 'null'
          title: Last Date
        outside:
          type: boolean
          title: Outside
          description: The company lies at or past its edge, so the interval was widened.
      type: object
      required:
      - description
      - basis
      - count
      - smallest
      - largest
      - first_date
      - last_date
      - outside
      title: Population
      description: The valued companies that the estimate was learned from.
    Precedent:
      properties:
        id:
          type: string
          title: Id
        name:
          type: string
          title: Name
        industry:
          anyOf:
          - type: string
          - type: 'null'
          title: Industry
        similarity:
          type: number
          title: Similarity
          description: Text similarity to the company, from 0 to 1.
        buyer:
          anyOf:
          - type: string
          - type: 'null'
          title: Buyer
          description: The buyer's id; null if no acquisition is recorded.
        buyer_name:
          anyOf:
          - type: string
          - type: 'null'
          title: Buyer Name
        date:
          anyOf:
          - type: string
          - type: 'null'
          title: Date
        equity_value:
          type: number
          title: Equity Value
          description: The price.
        enterprise_value:
          anyOf:
          - type: number
          - type: 'null'
          title: Enterprise Value
        multiples:
          additionalProperties:
            type: number
          propertyNames:
            enum:
            - ev_revenue
            - ev_ebitda
            - pe
            - pb
            - value
          type: object
          title: Multiples
          description: Those that are known and meaningful.
        private:
          type: boolean
          title: Private
          description: The company or its acquisition is your workspace's own.
          default: false
      type: object
      required:
      - id
      - name
      - similarity
      - buyer
      - buyer_name
      - date
      - equity_value
      - enterprise_value
      - multiples
      title: Precedent
      description: A past deal for a similar company, in the response's currency at the rate of the deal's date.
    PrivateCompaniesAnswer:
      properties:
        results:
          items:
            $ref: '#/components/schemas/PrivateRow'
          type: array
          title: Results
          description: Sorted by id.
        total:
          type: integer
          title: Total
          description: The number of private rows on all pages.
        next_cursor:
          anyOf:
          - type: string
          - type: 'null'
          title: Next Cursor
          description: Null on the last page.
      type: object
      required:
      - results
      - total
      - next_cursor
      title: PrivateCompaniesAnswer
    PrivateRow:
      properties:
        id:
          type: string
          title: Id
          description: Unique in the workspace.
      additionalProperties: true
      type: object
      required:
      - id
      title: PrivateRow
      description: The columns and attributes that the workspace wrote, without any shared value.
    Problem:
      additionalProperties: true
      description: An RFC 9457 problem document.
      properties:
        type:
          title: Type
          type: string
        title:
          title: Title
          type: string
        status:
          title: Status
          type: integer
        detail:
          description: The error message, followed by the remedy.
          title: Detail
          type: string
        field:
          anyOf:
          - type: string
          - type: 'null'
          default: null
          description: The invalid part of the request, such as `companies[2]`.
          title: Field
        remedy:
          default: ''
          title: Remedy
          type: string
        errors:
          anyOf:
          - items:
              $ref: '#/components/schemas/FieldError'
            type: array
          - type: 'null'
          default: null
          description: Up to 20 validation errors. A list is validated up to its first invalid item.
          title: Errors
        matches:
          anyOf:
          - items: {}
            type: array
          - type: 'null'
          default: null
          description: The companies that an ambiguous name matches.
          title: Matches
        suggestions:
          anyOf:
          - items: {}
            type: array
          - type: 'null'
          default: null
          description: Fuzzy matches for an unknown name.
          title: Suggestions
      required:
      - type
      - title
      - status
      - detail
      title: Problem
      type: object
    Prune:
      properties:
        keep:
          type: integer
          minimum: 1.0
          title: Keep
          description: How many snapshots to keep, including the live one.
          default: 2
      additionalProperties: false
      type: object
      title: Prune
    Range:
      properties:
        min:
          anyOf:
          - type: number
          - type: 'null'
          title: Min
        max:
          anyOf:
          - type: number
          - type: 'null'
          title: Max
      additionalProperties: false
      type: object
      title: Range
      description: Both bounds are inclusive.
    RankAnswer:
      properties:
        snapshot:
          type: string
          title: Snapshot
          description: The id of the snapshot that this response was computed from.
        warnings:
          items:
            type: string
          type: array
          title: Warnings
          description: Reasons why this response may be less reliable.
        company:
          $ref: '#/components/schemas/Headline'
        results:
          items:
            $ref: '#/components/schemas/RankResult'
          type: array
          title: Results
        unresolved:
          items:
            $ref: '#/components/schemas/Unresolved'
          type: array
          title: Unresolved
      type: object
      required:
      - snapshot
      - warnings
      - company
      - results
      - unresolved
      title: RankAnswer
    RankRequest:
      properties:
        company:
          oneOf:
          - type: string
            maxLength: 1000
            minLength: 1
          - $ref: '#/components/schemas/CompanyIn'
          title: Company
        candidates:
          items:
            oneOf:
            - type: string
              maxLength: 1000
              minLength: 1
            - $ref: '#/components/schemas/CompanyIn'
          type: array
          maxItems: 1000
          minItems: 1
          title: Candidates
        by:
          type: string
          enum:
          - similarity
          - competition
          title: By
          default: similarity
        fields:
          items:
            type: string
            maxLength: 1000
            minLength: 1
          type: array
          maxItems: 100
          title: Fields
          description: Columns or attributes to add to each result.
          default: []
        currency:
          anyOf:
          - type: string
            pattern: ^[A-Za-z]{3}$
            description: An ISO 4217 code, such as `USD`.
          - type: 'null'
          title: Currency
          description: The currency of the amounts in `fields`.
        explain:
          type: boolean
          title: Explain
          description: Add `reasons` to each result.
          default: false
      additionalProperties: false
      type: object
      required:
      - company
      - candidates
      title: RankRequest
    RankResult:
      properties:
        id:
          anyOf:
          - type: string
          - type: 'null'
          title: Id
          description: Null for a company that the request described without one.
        name:
          anyOf:
          - type: string
          - type: 'null'
          title: Name
        description:
          anyOf:
          - type: string
          - type: 'null'
          title: Description
        website:
          anyOf:
          - type: string
          - type: 'null'
          title: Website
        sector:
          anyOf:
          - type: string
          - type: 'null'
          title: Sector
        industry:
          anyOf:
          - type: string
          - type: 'null'
          title: Industry
        country:
          anyOf:
          - type: string
          - type: 'null'
          title: Country
        founded_year:
          anyOf:
          - type: integer
          - type: 'null'
          title: Founded Year
        employees:
          anyOf:
          - type: integer
          - type: 'null'
          title: Employees
        status:
          anyOf:
          - type: string
          - type: 'null'
          title: Status
        acquirer:
          title: Acquirer
          description: The company's acquirer, if any.
        private:
          type: boolean
          title: Private
          description: Present, and true, if your workspace has a private row for it.
          default: false
        score:
          type: number
          maximum: 1.0
          minimum: 0.0
          title: Score
        reasons:
          anyOf:
          - items:
              $ref: '#/components/schemas/Reason'
            type: array
          - type: 'null'
          title: Reasons
          description: Present with `explain`.
        index:
          type: integer
          title: Index
          description: The candidate's index in the request, from 0.
      additionalProperties: true
      type: object
      required:
      - id
      - score
      - index
      title: RankResult
    Readiness:
      properties:
        snapshot:
          type: string
          title: Snapshot
          description: The id of the snapshot that this response was computed from.
        status:
          type: string
          title: Status
          description: '`ready`, or `degraded` while a component below is not `up`.'
        revision:
          type: integer
          title: Revision
        companies:
          type: integer
          title: Companies
        store:
          type: string
          title: Store
        worker:
          type: string
          title: Worker
          description: '`up`, `starting` or `down`. Stored companies can be queried without it.'
        cache:
          type: string
          title: Cache
          description: '`up`, `down`, or `off` with no Redis.'
        warnings:
          items:
            type: string
          type: array
          title: Warnings
      type: object
      required:
      - snapshot
      - status
      - revision
      - companies
      - store
      - worker
      - cache
      - warnings
      title: Readiness
    Reason:
      properties:
        kind:
          type: string
          title: Kind
        text:
          type: string
          title: Text
        items:
          items: {}
          type: array
          title: Items
          default: []
      type: object
      required:
      - kind
      - text
      title: Reason
    Relation:
      properties:
        source:
          type: string
          maxLength: 1000
          minLength: 1
          title: Source
        target:
          type: string
          maxLength: 1000
          minLength: 1
          title: Target
        type:
          type: string
          maxLength: 1000
          minLength: 1
          title: Type
          description: '`competitor`, `acquisition`, `investment` or any type of your own.'
        weight:
          anyOf:
          - type: number
            maximum: 1000000000000000.0
            minimum: 0.0
          - type: 'null'
          title: Weight
        date:
          anyOf:
          - type: string
            maxLength: 40
            description: '`2011`, `2011-06` or `2011-06-30`.'
          - type: 'null'
          title: Date
      additionalProperties: false
      type: object
      required:
      - source
      - target
      - type
      title: Relation
      description: A link between two stored companies, given by id.
    RelationIn:
      properties:
        source:
          anyOf:
          - type: string
            maxLength: 1000
            minLength: 1
          - type: 'null'
          title: Source
          description: The buyer or investor, where the type has a direction.
        target:
          anyOf:
          - type: string
            maxLength: 1000
            minLength: 1
          - type: 'null'
          title: Target
        type:
          type: string
          maxLength: 1000
          minLength: 1
          title: Type
          description: '`competitor`, `acquisition`, `investment` or any type of your own.'
        weight:
          anyOf:
          - type: number
            maximum: 1000000000000000.0
            minimum: 0.0
          - type: 'null'
          title: Weight
        date:
          anyOf:
          - type: string
            maxLength: 40
            description: '`2011`, `2011-06` or `2011-06-30`.'
          - type: 'null'
          title: Date
      additionalProperties: false
      type: object
      required:
      - type
      title: RelationIn
      description: A link between two companies. Inside a company, omit that company's own endpoint.
    RelationPattern:
      properties:
        source:
          type: string
          maxLength: 1000
          minLength: 1
          title: Source
        target:
          type: string
          maxLength: 1000
          minLength: 1
          title: Target
        type:
          anyOf:
          - type: string
            maxLength: 1000
            minLength: 1
          - type: 'null'
          title: Type
        weight:
          anyOf:
          - type: number
            maximum: 1000000000000000.0
            minimum: 0.0
          - type: 'null'
          title: Weight
        date:
          anyOf:
          - type: string
            maxLength: 40
            description: '`2011`, `2011-06` or `2011-06-30`.'
          - type: 'null'
          title: Date
      additionalProperties: false
      type: object
      required:
      - source
      - target
      title: RelationPattern
      description: Matches the relations that are equal in every supplied field.
    RelationSets:
      properties:
        only_current:
          items:
            $ref: '#/components/schemas/GapRelation'
          type: array
          title: Only Current
          description: Only in the current portfolio, or the earlier state.
        only_target:
          items:
            $ref: '#/components/schemas/GapRelation'
          type: array
          title: Only Target
          description: Only in the target portfolio, or the present state.
        stable:
          items:
            $ref: '#/components/schemas/GapRelation'
          type: array
          title: Stable
          description: In both.
      type: object
      required:
      - only_current
      - only_target
      - stable
      title: RelationSets
    RelationsDelete:
      properties:
        relations:
          items:
            $ref: '#/components/schemas/RelationPattern'
          type: array
          maxItems: 10000
          minItems: 1
          title: Relations
      additionalProperties: false
      type: object
      required:
      - relations
      title: RelationsDelete
    RelationsWrite:
      properties:
        relations:
          items:
            $ref: '#/components/schemas/Relation'
          type: array
          maxItems: 10000
          minItems: 1
          title: Relations
      additionalProperties: false
      type: object
      required:
      - relations
      title: RelationsWrite
    RollForward:
      properties:
        estimate:
          type: number
          title: Estimate
          description: '`last_value` times the factors of `adjustments`.'
        low:
          type: number
          title: Low
          description: The lower end of the 80% interval.
        high:
          type: number
          title: High
          description: The upper end of the 80% interval.
        last_value:
          type: number
          title: Last Value
          description: The request's equity value, in the currency of the response.
        last_as_of:
          type: string
          title: Last As Of
          description: The day that it is carried from.
        as_of:
          type: string
          title: As Of
          description: The day that it is carried to. By default, the latest in the data.
        adjustments:
          items:
            $ref: '#/components/schemas/RollForwardStep'
          type: array
          title: Adjustments
          description: Empty if the two days are the same.
        peers:
          items:
            $ref: '#/components/schemas/PeerChange'
          type: array
          title: Peers
          description: By descending weight.
        warnings:
          items:
            type: string
          type: array
          title: Warnings
          description: What the estimate had to leave out.
      type: object
      required:
      - estimate
      - low
      - high
      - last_value
      - last_as_of
      - as_of
      - adjustments
      - peers
      - warnings
      title: RollForward
      description: An earlier equity value, carried to a later date.
    RollForwardStep:
      properties:
        name:
          type: string
          title: Name
          description: Such as `peers`, `market`, `revenue`, `ebitda`, `net_debt` or `currency`.
        factor:
          type: number
          title: Factor
          description: 1.1 raises the value by 10%.
        text:
          type: string
          title: Text
          description: The company's figure beside its peers'.
      type: object
      required:
      - name
      - factor
      - text
      title: RollForwardStep
      description: One step from `last_value` to the estimate.
    Rollback:
      properties:
        id:
          anyOf:
          - type: string
            maxLength: 1000
            minLength: 1
          - type: 'null'
          title: Id
          description: Any snapshot. By default, the one before the live one.
      additionalProperties: false
      type: object
      title: Rollback
    ScenarioAnswer:
      properties:
        snapshot:
          type: string
          title: Snapshot
          description: The id of the snapshot that this response was computed from.
        warnings:
          items:
            type: string
          type: array
          title: Warnings
          description: Reasons why this response may be less reliable.
        shocks:
          items:
            $ref: '#/components/schemas/ShockSummary'
          type: array
          title: Shocks
          description: What each shock resolved to.
        results:
          items:
            $ref: '#/components/schemas/ScenarioResult'
          type: array
          title: Results
          description: Most affected first.
        days:
          type: integer
          title: Days
        calibrated:
          type: boolean
          title: Calibrated
          description: Whether share prices calibrate the model.
        adaptation_order:
          type: integer
          title: Adaptation Order
          description: '0: weights from similarity and links alone. 1: adapted to co-movement. 2: with an adaptive
            learning rate too.'
        excluded_unknown:
          type: integer
          title: Excluded Unknown
          description: The number of companies excluded because a filtered value is unknown.
      type: object
      required:
      - snapshot
      - warnings
      - shocks
      - results
      - days
      - calibrated
      - adaptation_order
      - excluded_unknown
      title: ScenarioAnswer
    ScenarioRequest:
      properties:
        format:
          type: string
          enum:
          - json
          - xlsx
          - csv
          title: Format
          description: '`xlsx` and `csv` return the results as a table.'
          default: json
        filter:
          anyOf:
          - additionalProperties:
              oneOf:
              - items:
                  anyOf:
                  - type: boolean
                  - type: integer
                  - type: number
                  - type: string
                    maxLength: 2000
                type: array
                maxItems: 10000
              - $ref: '#/components/schemas/Range'
              - anyOf:
                - type: boolean
                - type: integer
                - type: number
                - type: string
                  maxLength: 2000
            propertyNames:
              maxLength: 1000
              minLength: 1
            type: object
            maxProperties: 500
          - type: 'null'
          title: Filter
          description: "By column: a list of values, or `{\"min\": \u2026, \"max\": \u2026}` for a number."
        include_unknown:
          type: boolean
          title: Include Unknown
          description: Keep companies whose filtered value is unknown.
          default: false
        exclude:
          items:
            type: string
            maxLength: 1000
            minLength: 1
          type: array
          maxItems: 10000
          title: Exclude
          description: Stored companies to exclude.
          default: []
        k:
          type: integer
          maximum: 10000.0
          minimum: 1.0
          title: K
          description: The number of results, without `companies`.
          default: 20
        terms:
          anyOf:
          - $ref: '#/components/schemas/Terms'
          - type: 'null'
          description: Words or phrases that results must, may or must not have.
        fields:
          items:
            type: string
            maxLength: 1000
            minLength: 1
          type: array
          maxItems: 100
          title: Fields
          description: Columns or attributes to add to each result.
          default: []
        currency:
          anyOf:
          - type: string
            pattern: ^[A-Za-z]{3}$
            description: An ISO 4217 code, such as `USD`.
          - type: 'null'
          title: Currency
          description: The currency of the amounts in `filter` and `fields`.
        explain:
          type: boolean
          title: Explain
          description: Add `reasons` to each result.
          default: false
        shocks:
          items:
            $ref: '#/components/schemas/Shock'
          type: array
          maxItems: 100
          minItems: 1
          title: Shocks
          description: A company's own shock overrides a filter's, and otherwise the later shock applies.
        companies:
          anyOf:
          - items:
              oneOf:
              - type: string
                maxLength: 1000
                minLength: 1
              - $ref: '#/components/schemas/CompanyIn'
            type: array
            maxItems: 1000
            minItems: 1
          - type: 'null'
          title: Companies
          description: A portfolio, all of which is reported. By default, the most affected others.
        days:
          type: integer
          maximum: 756.0
          minimum: 1.0
          title: Days
          description: The trading days over which the shocks happen.
          default: 1
      additionalProperties: false
      type: object
      required:
      - shocks
      title: ScenarioRequest
    ScenarioResult:
      properties:
        id:
          anyOf:
          - type: string
          - type: 'null'
          title: Id
          description: Null for a company that the request described without one.
        name:
          anyOf:
          - type: string
          - type: 'null'
          title: Name
        description:
          anyOf:
          - type: string
          - type: 'null'
          title: Description
        website:
          anyOf:
          - type: string
          - type: 'null'
          title: Website
        sector:
          anyOf:
          - type: string
          - type: 'null'
          title: Sector
        industry:
          anyOf:
          - type: string
          - type: 'null'
          title: Industry
        country:
          anyOf:
          - type: string
          - type: 'null'
          title: Country
        founded_year:
          anyOf:
          - type: integer
          - type: 'null'
          title: Founded Year
        employees:
          anyOf:
          - type: integer
          - type: 'null'
          title: Employees
        status:
          anyOf:
          - type: string
          - type: 'null'
          title: Status
        acquirer:
          title: Acquirer
          description: The company's acquirer, if any.
        private:
          type: boolean
          title: Private
          description: Present, and true, if your workspace has a private row for it.
          default: false
        change:
          $ref: '#/components/schemas/Interval'
          description: 'The return against the market: -0.02 is a fall of 2%.'
        path:
          items:
            type: string
          type: array
          title: Path
          description: The ids from a shocked company to this one. Empty if no shock reaches it. An inline company
            appears by its name or its position in the request.
        calibrated:
          type: boolean
          title: Calibrated
          description: Whether share prices calibrate this interval.
        reasons:
          anyOf:
          - items:
              $ref: '#/components/schemas/Reason'
            type: array
          - type: 'null'
          title: Reasons
          description: With `explain`, one for each link of `path`.
      additionalProperties: true
      type: object
      required:
      - id
      - change
      - path
      - calibrated
      title: ScenarioResult
    ScreenAnswer:
      properties:
        snapshot:
          type: string
          title: Snapshot
          description: The id of the snapshot that this response was computed from.
        warnings:
          items:
            type: string
          type: array
          title: Warnings
          description: Reasons why this response may be less reliable.
        results:
          items:
            $ref: '#/components/schemas/ScreenResult'
          type: array
          title: Results
        total:
          type: integer
          title: Total
          description: The exact number of companies that match, on all pages.
        next_cursor:
          anyOf:
          - type: string
          - type: 'null'
          title: Next Cursor
          description: Null on the last page.
        excluded_unknown:
          type: integer
          title: Excluded Unknown
          description: The number of companies excluded because a filtered value is unknown.
      type: object
      required:
      - snapshot
      - warnings
      - results
      - total
      - next_cursor
      - excluded_unknown
      title: ScreenAnswer
    ScreenRequest:
      properties:
        format:
          type: string
          enum:
          - json
          - xlsx
          - csv
          title: Format
          description: '`xlsx` and `csv` return the results as a table.'
          default: json
        filter:
          anyOf:
          - additionalProperties:
              oneOf:
              - items:
                  anyOf:
                  - type: boolean
                  - type: integer
                  - type: number
                  - type: string
                    maxLength: 2000
                type: array
                maxItems: 10000
              - $ref: '#/components/schemas/Range'
              - anyOf:
                - type: boolean
                - type: integer
                - type: number
                - type: string
                  maxLength: 2000
            propertyNames:
              maxLength: 1000
              minLength: 1
            type: object
            maxProperties: 500
          - type: 'null'
          title: Filter
          description: "By column: a list of values, or `{\"min\": \u2026, \"max\": \u2026}` for a number."
        include_unknown:
          type: boolean
          title: Include Unknown
          description: Keep companies whose filtered value is unknown.
          default: false
        exclude:
          items:
            type: string
            maxLength: 1000
            minLength: 1
          type: array
          maxItems: 10000
          title: Exclude
          description: Stored companies to exclude.
          default: []
        k:
          type: integer
          maximum: 10000.0
          minimum: 1.0
          title: K
          description: The number of results.
          default: 20
        terms:
          anyOf:
          - $ref: '#/components/schemas/Terms'
          - type: 'null'
          description: Words or phrases that results must, may or must not have.
        fields:
          items:
            type: string
            maxLength: 1000
            minLength: 1
          type: array
          maxItems: 100
          title: Fields
          description: Columns or attributes to add to each result.
          default: []
        currency:
          anyOf:
          - type: string
            pattern: ^[A-Za-z]{3}$
            description: An ISO 4217 code, such as `USD`.
          - type: 'null'
          title: Currency
          description: The currency of the amounts in `filter` and `fields`.
        explain:
          type: boolean
          title: Explain
          description: Add `reasons` to each result.
          default: false
        sort:
          type: string
          maxLength: 1000
          minLength: 1
          title: Sort
          description: A column or attribute; `-revenue` descends. Unknown values come last.
          default: id
        cursor:
          anyOf:
          - type: string
            maxLength: 10000
            minLength: 1
          - type: 'null'
          title: Cursor
          description: The `next_cursor` of the previous page.
      additionalProperties: false
      type: object
      title: ScreenRequest
    ScreenResult:
      properties:
        id:
          anyOf:
          - type: string
          - type: 'null'
          title: Id
          description: Null for a company that the request described without one.
        name:
          anyOf:
          - type: string
          - type: 'null'
          title: Name
        description:
          anyOf:
          - type: string
          - type: 'null'
          title: Description
        website:
          anyOf:
          - type: string
          - type: 'null'
          title: Website
        sector:
          anyOf:
          - type: string
          - type: 'null'
          title: Sector
        industry:
          anyOf:
          - type: string
          - type: 'null'
          title: Industry
        country:
          anyOf:
          - type: string
          - type: 'null'
          title: Country
        founded_year:
          anyOf:
          - type: integer
          - type: 'null'
          title: Founded Year
        employees:
          anyOf:
          - type: integer
          - type: 'null'
          title: Employees
        status:
          anyOf:
          - type: string
          - type: 'null'
          title: Status
        acquirer:
          title: Acquirer
          description: The company's acquirer, if any.
        private:
          type: boolean
          title: Private
          description: Present, and true, if your workspace has a private row for it.
          default: false
        reasons:
          anyOf:
          - items:
              $ref: '#/components/schemas/Reason'
            type: array
          - type: 'null'
          title: Reasons
          description: Present with `explain`.
      additionalProperties: true
      type: object
      required:
      - id
      title: ScreenResult
      description: A company's summary, with the sort column and `fields`.
    SearchAnswer:
      properties:
        snapshot:
          type: string
          title: Snapshot
          description: The id of the snapshot that this response was computed from.
        results:
          items:
            $ref: '#/components/schemas/Headline'
          type: array
          title: Results
      type: object
      required:
      - snapshot
      - results
      title: SearchAnswer
    SegmentSets:
      properties:
        only_current:
          items:
            $ref: '#/components/schemas/GapSegment'
          type: array
          title: Only Current
          description: Only in the current portfolio, or the earlier state.
        only_target:
          items:
            $ref: '#/components/schemas/GapSegment'
          type: array
          title: Only Target
          description: Only in the target portfolio, or the present state.
        stable:
          items:
            $ref: '#/components/schemas/GapSegment'
          type: array
          title: Stable
          description: In both.
      type: object
      required:
      - only_current
      - only_target
      - stable
      title: SegmentSets
    SegmentStatistic:
      properties:
        median:
          type: number
          title: Median
        lower_quartile:
          type: number
          title: Lower Quartile
        upper_quartile:
          type: number
          title: Upper Quartile
        count:
          type: integer
          title: Count
          description: The number of companies that it covers.
      type: object
      required:
      - median
      - lower_quartile
      - upper_quartile
      - count
      title: SegmentStatistic
      description: The distribution of a figure over the companies for which it is known and meaningful.
    SegmentTotal:
      properties:
        total:
          type: number
          title: Total
        count:
          type: integer
          title: Count
          description: The number of companies that it covers.
      type: object
      required:
      - total
      - count
      title: SegmentTotal
    SegmentsAnswer:
      properties:
        snapshot:
          type: string
          title: Snapshot
          description: The id of the snapshot that this response was computed from.
        warnings:
          items:
            type: string
          type: array
          title: Warnings
          description: Reasons why this response may be less reliable.
        seeds:
          items:
            $ref: '#/components/schemas/Headline'
          type: array
          title: Seeds
          description: The companies that the seeds resolved to.
        segments:
          items:
            $ref: '#/components/schemas/MarketSegment'
          type: array
          title: Segments
          description: Largest first.
        currency:
          type: string
          title: Currency
        excluded_unknown:
          type: integer
          title: Excluded Unknown
          description: The number of companies excluded because a filtered value is unknown.
      type: object
      required:
      - snapshot
      - warnings
      - seeds
      - segments
      - currency
      - excluded_unknown
      title: SegmentsAnswer
    SegmentsRequest:
      properties:
        format:
          type: string
          enum:
          - json
          - xlsx
          - csv
          title: Format
          description: '`xlsx` and `csv` return the results as a table.'
          default: json
        filter:
          anyOf:
          - additionalProperties:
              oneOf:
              - items:
                  anyOf:
                  - type: boolean
                  - type: integer
                  - type: number
                  - type: string
                    maxLength: 2000
                type: array
                maxItems: 10000
              - $ref: '#/components/schemas/Range'
              - anyOf:
                - type: boolean
                - type: integer
                - type: number
                - type: string
                  maxLength: 2000
            propertyNames:
              maxLength: 1000
              minLength: 1
            type: object
            maxProperties: 500
          - type: 'null'
          title: Filter
          description: "By column: a list of values, or `{\"min\": \u2026, \"max\": \u2026}` for a number."
        include_unknown:
          type: boolean
          title: Include Unknown
          description: Keep companies whose filtered value is unknown.
          default: false
        exclude:
          items:
            type: string
            maxLength: 1000
            minLength: 1
          type: array
          maxItems: 10000
          title: Exclude
          description: Stored companies to exclude.
          default: []
        k:
          type: integer
          maximum: 10000.0
          minimum: 1.0
          title: K
          description: The number of similar companies to divide.
          default: 200
        terms:
          anyOf:
          - $ref: '#/components/schemas/Terms'
          - type: 'null'
          description: Words or phrases that results must, may or must not have.
        fields:
          items:
            type: string
            maxLength: 1000
            minLength: 1
          type: array
          maxItems: 100
          title: Fields
          description: Columns or attributes to add to each result.
          default: []
        currency:
          anyOf:
          - type: string
            pattern: ^[A-Za-z]{3}$
            description: An ISO 4217 code, such as `USD`.
          - type: 'null'
          title: Currency
          description: The currency of all amounts. By default, the data's main currency.
        explain:
          type: boolean
          title: Explain
          description: Add `reasons` to each segment.
          default: false
        companies:
          items:
            oneOf:
            - type: string
              maxLength: 1000
              minLength: 1
            - $ref: '#/components/schemas/CompanyIn'
          type: array
          maxItems: 50
          minItems: 1
          title: Companies
          description: The seeds.
        segment_count:
          anyOf:
          - type: integer
            maximum: 50.0
            minimum: 1.0
          - type: 'null'
          title: Segment Count
          description: By default, the number that separates the companies best.
      additionalProperties: false
      type: object
      required:
      - companies
      title: SegmentsRequest
    Shock:
      properties:
        company:
          anyOf:
          - oneOf:
            - type: string
              maxLength: 1000
              minLength: 1
            - $ref: '#/components/schemas/CompanyIn'
          - type: 'null'
          title: Company
        filter:
          anyOf:
          - additionalProperties:
              oneOf:
              - items:
                  anyOf:
                  - type: boolean
                  - type: integer
                  - type: number
                  - type: string
                    maxLength: 2000
                type: array
                maxItems: 10000
              - $ref: '#/components/schemas/Range'
              - anyOf:
                - type: boolean
                - type: integer
                - type: number
                - type: string
                  maxLength: 2000
            propertyNames:
              maxLength: 1000
              minLength: 1
            type: object
            maxProperties: 500
          - type: 'null'
          title: Filter
          description: 'Such as `{"sector": ["Energy"]}`.'
        change:
          type: number
          maximum: 10.0
          minimum: -1.0
          title: Change
          description: -0.2 is a fall of 20% against the market.
      additionalProperties: false
      type: object
      required:
      - change
      title: Shock
      description: A move of one company, or of every company that passes a filter.
    ShockSummary:
      properties:
        company:
          anyOf:
          - $ref: '#/components/schemas/Headline'
          - type: 'null'
          description: Null for a filter.
        company_count:
          type: integer
          title: Company Count
        change:
          type: number
          title: Change
      type: object
      required:
      - company
      - company_count
      - change
      title: ShockSummary
    SimilarAnswer:
      properties:
        snapshot:
          type: string
          title: Snapshot
          description: The id of the snapshot that this response was computed from.
        warnings:
          items:
            type: string
          type: array
          title: Warnings
          description: Reasons why this response may be less reliable.
        seeds:
          items:
            $ref: '#/components/schemas/Headline'
          type: array
          title: Seeds
          description: The companies that the seeds resolved to.
        results:
          items:
            $ref: '#/components/schemas/SimilarResult'
          type: array
          title: Results
        next_cursor:
          anyOf:
          - type: string
          - type: 'null'
          title: Next Cursor
        excluded_unknown:
          type: integer
          title: Excluded Unknown
          description: The number of companies excluded because a filtered value is unknown.
      type: object
      required:
      - snapshot
      - warnings
      - seeds
      - results
      - next_cursor
      - excluded_unknown
      title: SimilarAnswer
    SimilarRequest:
      properties:
        filter:
          anyOf:
          - additionalProperties:
              oneOf:
              - items:
                  anyOf:
                  - type: boolean
                  - type: integer
                  - type: number
                  - type: string
                    maxLength: 2000
                type: array
                maxItems: 10000
              - $ref: '#/components/schemas/Range'
              - anyOf:
                - type: boolean
                - type: integer
                - type: number
                - type: string
                  maxLength: 2000
            propertyNames:
              maxLength: 1000
              minLength: 1
            type: object
            maxProperties: 500
          - type: 'null'
          title: Filter
          description: "By column: a list of values, or `{\"min\": \u2026, \"max\": \u2026}` for a number."
        include_unknown:
          type: boolean
          title: Include Unknown
          description: Keep companies whose filtered value is unknown.
          default: false
        exclude:
          items:
            type: string
            maxLength: 1000
            minLength: 1
          type: array
          maxItems: 10000
          title: Exclude
          description: Stored companies to exclude.
          default: []
        k:
          type: integer
          maximum: 10000.0
          minimum: 1.0
          title: K
          description: The number of results.
          default: 20
        terms:
          anyOf:
          - $ref: '#/components/schemas/Terms'
          - type: 'null'
          description: Words or phrases that results must, may or must not have.
        fields:
          items:
            type: string
            maxLength: 1000
            minLength: 1
          type: array
          maxItems: 100
          title: Fields
          description: Columns or attributes to add to each result.
          default: []
        currency:
          anyOf:
          - type: string
            pattern: ^[A-Za-z]{3}$
            description: An ISO 4217 code, such as `USD`.
          - type: 'null'
          title: Currency
          description: The currency of the amounts in `filter` and `fields`.
        explain:
          type: boolean
          title: Explain
          description: Add `reasons` to each result.
          default: false
        companies:
          items:
            oneOf:
            - type: string
              maxLength: 1000
              minLength: 1
            - $ref: '#/components/schemas/CompanyIn'
          type: array
          maxItems: 50
          minItems: 1
          title: Companies
          description: The seeds.
        unlike:
          items:
            oneOf:
            - type: string
              maxLength: 1000
              minLength: 1
            - $ref: '#/components/schemas/CompanyIn'
          type: array
          maxItems: 1000
          title: Unlike
          description: 'Negative examples: similar companies rank lower.'
          default: []
        min_score:
          anyOf:
          - type: number
            maximum: 1.0
            minimum: 0.0
          - type: 'null'
          title: Min Score
          description: Omit results with a lower score.
        cursor:
          anyOf:
          - type: string
            maxLength: 1000
            minLength: 1
          - type: 'null'
          title: Cursor
          description: The `next_cursor` of the previous page.
      additionalProperties: false
      type: object
      required:
      - companies
      title: SimilarRequest
    SimilarResult:
      properties:
        id:
          anyOf:
          - type: string
          - type: 'null'
          title: Id
          description: Null for a company that the request described without one.
        name:
          anyOf:
          - type: string
          - type: 'null'
          title: Name
        description:
          anyOf:
          - type: string
          - type: 'null'
          title: Description
        website:
          anyOf:
          - type: string
          - type: 'null'
          title: Website
        sector:
          anyOf:
          - type: string
          - type: 'null'
          title: Sector
        industry:
          anyOf:
          - type: string
          - type: 'null'
          title: Industry
        country:
          anyOf:
          - type: string
          - type: 'null'
          title: Country
        founded_year:
          anyOf:
          - type: integer
          - type: 'null'
          title: Founded Year
        employees:
          anyOf:
          - type: integer
          - type: 'null'
          title: Employees
        status:
          anyOf:
          - type: string
          - type: 'null'
          title: Status
        acquirer:
          title: Acquirer
          description: The company's acquirer, if any.
        private:
          type: boolean
          title: Private
          description: Present, and true, if your workspace has a private row for it.
          default: false
        score:
          type: number
          maximum: 1.0
          minimum: 0.0
          title: Score
        reasons:
          anyOf:
          - items:
              $ref: '#/components/schemas/Reason'
            type: array
          - type: 'null'
          title: Reasons
          description: Present with `explain`.
        matched_seed:
          anyOf:
          - type: string
          - type: 'null'
          title: Matched Seed
          description: 'The closest of several seeds: its id, else its name, else `companies[i]`.'
      additionalProperties: true
      type: object
      required:
      - id
      - score
      title: SimilarResult
    SnapshotsAnswer:
      properties:
        results:
          items:
            $ref: '#/components/schemas/Listed'
          type: array
          title: Results
      type: object
      required:
      - results
      title: SnapshotsAnswer
    SuccessorGroup:
      properties:
        type:
          type: string
          enum:
          - no_successor
          - no_predecessor
          - one_to_one
          - one_to_many
          - many_to_one
          - many_to_many
          title: Type
        predecessors:
          items:
            type: string
          type: array
          title: Predecessors
        successors:
          items:
            type: string
          type: array
          title: Successors
      type: object
      required:
      - type
      - predecessors
      - successors
      title: SuccessorGroup
      description: Companies that successor pairs connect, directly or through each other.
    SuggestedPair:
      properties:
        predecessor:
          type: string
          title: Predecessor
        successor:
          type: string
          title: Successor
        score:
          type: number
          maximum: 1.0
          minimum: 0.0
          title: Score
          description: The similarity of the two, as `/rank` scores it.
        reasons:
          anyOf:
          - items:
              $ref: '#/components/schemas/Reason'
            type: array
          - type: 'null'
          title: Reasons
          description: Present with `explain`.
      type: object
      required:
      - predecessor
      - successor
      - score
      title: SuggestedPair
    TargetResult:
      properties:
        id:
          anyOf:
          - type: string
          - type: 'null'
          title: Id
          description: Null for a company that the request described without one.
        name:
          anyOf:
          - type: string
          - type: 'null'
          title: Name
        description:
          anyOf:
          - type: string
          - type: 'null'
          title: Description
        website:
          anyOf:
          - type: string
          - type: 'null'
          title: Website
        sector:
          anyOf:
          - type: string
          - type: 'null'
          title: Sector
        industry:
          anyOf:
          - type: string
          - type: 'null'
          title: Industry
        country:
          anyOf:
          - type: string
          - type: 'null'
          title: Country
        founded_year:
          anyOf:
          - type: integer
          - type: 'null'
          title: Founded Year
        employees:
          anyOf:
          - type: integer
          - type: 'null'
          title: Employees
        status:
          anyOf:
          - type: string
          - type: 'null'
          title: Status
        acquirer:
          title: Acquirer
          description: The company's acquirer, if any.
        private:
          type: boolean
          title: Private
          description: Present, and true, if your workspace has a private row for it.
          default: false
        score:
          type: number
          maximum: 1.0
          minimum: 0.0
          title: Score
          description: Higher is more likely. Its meaning depends on `method`.
        reasons:
          items:
            $ref: '#/components/schemas/Reason'
          type: array
          title: Reasons
          description: The buyer's related deals, and the links between the two.
      additionalProperties: true
      type: object
      required:
      - id
      - score
      - reasons
      title: TargetResult
    TargetsAnswer:
      properties:
        snapshot:
          type: string
          title: Snapshot
          description: The id of the snapshot that this response was computed from.
        warnings:
          items:
            type: string
          type: array
          title: Warnings
          description: Reasons why this response may be less reliable.
        company:
          $ref: '#/components/schemas/Headline'
        method:
          type: string
          enum:
          - learned
          - deal_history
          - fit
          title: Method
          description: '`learned`: a model trained on the data''s acquisitions. `deal_history`: fixed weights on
            earlier deals, fit and ability to pay. `fit`: fit and ability to pay, for data with no acquisitions.'
        excluded_unknown:
          type: integer
          title: Excluded Unknown
          description: The number of companies excluded because a filtered value is unknown.
        results:
          items:
            $ref: '#/components/schemas/TargetResult'
          type: array
          title: Results
      type: object
      required:
      - snapshot
      - warnings
      - company
      - method
      - excluded_unknown
      - results
      title: TargetsAnswer
    TargetsRequest:
      properties:
        format:
          type: string
          enum:
          - json
          - xlsx
          - csv
          title: Format
          description: '`xlsx` and `csv` return the results as a table.'
          default: json
        filter:
          anyOf:
          - additionalProperties:
              oneOf:
              - items:
                  anyOf:
                  - type: boolean
                  - type: integer
                  - type: number
                  - type: string
                    maxLength: 2000
                type: array
                maxItems: 10000
              - $ref: '#/components/schemas/Range'
              - anyOf:
                - type: boolean
                - type: integer
                - type: number
                - type: string
                  maxLength: 2000
            propertyNames:
              maxLength: 1000
              minLength: 1
            type: object
            maxProperties: 500
          - type: 'null'
          title: Filter
          description: "By column: a list of values, or `{\"min\": \u2026, \"max\": \u2026}` for a number."
        include_unknown:
          type: boolean
          title: Include Unknown
          description: Keep companies whose filtered value is unknown.
          default: false
        exclude:
          items:
            type: string
            maxLength: 1000
            minLength: 1
          type: array
          maxItems: 10000
          title: Exclude
          description: Stored companies to exclude.
          default: []
        k:
          type: integer
          maximum: 10000.0
          minimum: 1.0
          title: K
          description: The number of results.
          default: 20
        terms:
          anyOf:
          - $ref: '#/components/schemas/Terms'
          - type: 'null'
          description: Words or phrases that results must, may or must not have.
        fields:
          items:
            type: string
            maxLength: 1000
            minLength: 1
          type: array
          maxItems: 100
          title: Fields
          description: Columns or attributes to add to each result.
          default: []
        currency:
          anyOf:
          - type: string
            pattern: ^[A-Za-z]{3}$
            description: An ISO 4217 code, such as `USD`.
          - type: 'null'
          title: Currency
          description: The currency of the amounts in `filter` and `fields`.
        explain:
          type: boolean
          title: Explain
          description: Add the reasons of `/similar` to each result's `reasons`.
          default: false
        company:
          oneOf:
          - type: string
            maxLength: 1000
            minLength: 1
          - $ref: '#/components/schemas/CompanyIn'
          title: Company
          description: The buyer.
      additionalProperties: false
      type: object
      required:
      - company
      title: TargetsRequest
    Terms:
      properties:
        all:
          items:
            type: string
            maxLength: 200
            minLength: 1
          type: array
          maxItems: 100
          title: All
          description: Each of these must occur.
          default: []
        any:
          items:
            type: string
            maxLength: 200
            minLength: 1
          type: array
          maxItems: 100
          title: Any
          description: At least one of these must occur.
          default: []
        none:
          items:
            type: string
            maxLength: 200
            minLength: 1
          type: array
          maxItems: 100
          title: None
          description: None of these may occur.
          default: []
      additionalProperties: false
      type: object
      title: Terms
      description: Whole words or phrases of the name, description and keywords. `robot*` matches a prefix.
    UnmetGoal:
      properties:
        goal:
          type: integer
          title: Goal
        constraint:
          type: string
          enum:
          - annual_budget
          - max_deals_per_year
          - filter
          - min_fit
          - valuation
          title: Constraint
        text:
          type: string
          title: Text
      type: object
      required:
      - goal
      - constraint
      - text
      title: UnmetGoal
    Unresolved:
      properties:
        index:
          type: integer
          title: Index
        candidate:
          anyOf:
          - type: string
          - type: 'null'
          title: Candidate
          description: The text as supplied; for an object, its id or name.
        reason:
          type: string
          title: Reason
        matches:
          anyOf:
          - items: {}
            type: array
          - type: 'null'
          title: Matches
        suggestions:
          anyOf:
          - items: {}
            type: array
          - type: 'null'
          title: Suggestions
      type: object
      required:
      - index
      - candidate
      - reason
      title: Unresolved
    Usage:
      properties:
        companies:
          type: integer
          title: Companies
          description: Private rows of companies, including those over a shared company.
        links:
          type: integer
          title: Links
          description: Private relations and affiliations.
        linked_companies:
          type: integer
          title: Linked Companies
          description: Companies that have a private link and no private row.
        bytes:
          type: integer
          title: Bytes
          description: The size of all private rows as JSON, plus 100 bytes for each.
      type: object
      required:
      - companies
      - links
      - linked_companies
      - bytes
      title: Usage
    ValuationAnswer:
      properties:
        snapshot:
          type: string
          title: Snapshot
          description: The id of the snapshot that this response was computed from.
        company:
          $ref: '#/components/schemas/Valued'
        currency:
          type: string
          title: Currency
        as_of:
          anyOf:
          - type: string
          - type: 'null'
          title: As Of
          description: The date that the estimate refers to; null if no value is dated.
        basis:
          type: string
          enum:
          - market
          - round
          - deal
          - unstated
          title: Basis
          description: 'The kind of value estimated: market cap, round or deal price.'
        equity_value:
          $ref: '#/components/schemas/Interval'
        enterprise_value:
          anyOf:
          - $ref: '#/components/schemas/Interval'
          - type: 'null'
          description: Null for banks, lenders, custodians and insurers.
        base_value:
          type: number
          title: Base Value
          description: 'What the peers'' multiples imply: enterprise value if there is one, else equity value.'
        adjustments:
          items:
            $ref: '#/components/schemas/Adjustment'
          type: array
          title: Adjustments
          description: '`base_value` times every factor is that value''s estimate.'
        missing_figure:
          anyOf:
          - type: string
          - type: 'null'
          title: Missing Figure
          description: The column to supply, if no figure shows the company's size.
        net_debt:
          anyOf:
          - type: number
          - type: 'null'
          title: Net Debt
          description: Debt less cash. Enterprise value less this is the equity value, unless that would leave under
            a fifth of enterprise value.
        assumes_no_net_debt:
          type: boolean
          title: Assumes No Net Debt
          description: No debt or cash was given, so both are taken as zero.
        private_discount:
          type: number
          title: Private Discount
          description: The last adjustment; 0.2 takes 20% off.
        statistic:
          type: string
          enum:
          - median
          - harmonic_mean
          title: Statistic
        level:
          $ref: '#/components/schemas/Level'
        methods:
          items:
            $ref: '#/components/schemas/Method'
          type: array
          title: Methods
        multiples:
          items:
            $ref: '#/components/schemas/MultipleSummary'
          type: array
          title: Multiples
        comparables:
          items:
            $ref: '#/components/schemas/ExplainedComparable'
          type: array
          title: Comparables
        precedents:
          items:
            $ref: '#/components/schemas/Precedent'
          type: array
          title: Precedents
          description: The most similar first. They enter no estimate.
        influences:
          items:
            $ref: '#/components/schemas/Influence'
          type: array
          title: Influences
        population:
          $ref: '#/components/schemas/Population'
        known_value:
          anyOf:
          - $ref: '#/components/schemas/KnownValue'
          - type: 'null'
        roll_forward:
          anyOf:
          - $ref: '#/components/schemas/RollForward'
          - type: 'null'
          description: Present with `last_value`.
        warnings:
          items:
            type: string
          type: array
          title: Warnings
      type: object
      required:
      - snapshot
      - company
      - currency
      - as_of
      - basis
      - equity_value
      - enterprise_value
      - base_value
      - adjustments
      - missing_figure
      - net_debt
      - assumes_no_net_debt
      - private_discount
      - statistic
      - level
      - methods
      - multiples
      - comparables
      - precedents
      - influences
      - population
      - known_value
      - warnings
      title: ValuationAnswer
    ValuationQuery:
      properties:
        filter:
          anyOf:
          - additionalProperties:
              oneOf:
              - items:
                  anyOf:
                  - type: boolean
                  - type: integer
                  - type: number
                  - type: string
                    maxLength: 2000
                type: array
                maxItems: 10000
              - $ref: '#/components/schemas/Range'
              - anyOf:
                - type: boolean
                - type: integer
                - type: number
                - type: string
                  maxLength: 2000
            propertyNames:
              maxLength: 1000
              minLength: 1
            type: object
            maxProperties: 500
          - type: 'null'
          title: Filter
          description: "By column: a list of values, or `{\"min\": \u2026, \"max\": \u2026}` for a number."
        include_unknown:
          type: boolean
          title: Include Unknown
          description: Keep companies whose filtered value is unknown.
          default: false
        exclude:
          items:
            type: string
            maxLength: 1000
            minLength: 1
          type: array
          maxItems: 10000
          title: Exclude
          description: Stored companies to exclude.
          default: []
        company:
          oneOf:
          - type: string
            maxLength: 1000
            minLength: 1
          - $ref: '#/components/schemas/CompanyIn'
          title: Company
        peers:
          anyOf:
          - items:
              oneOf:
              - type: string
                maxLength: 1000
                minLength: 1
              - $ref: '#/components/schemas/CompanyIn'
            type: array
            maxItems: 1000
            minItems: 1
          - type: 'null'
          title: Peers
          description: Use only these comparables. An object gives your own figures and `equity_value`.
        add_peers:
          items:
            oneOf:
            - type: string
              maxLength: 1000
              minLength: 1
            - $ref: '#/components/schemas/CompanyIn'
          type: array
          maxItems: 1000
          title: Add Peers
          description: Comparables to add to those found. An object gives your own figures and `equity_value`.
          default: []
        last_value:
          anyOf:
          - $ref: '#/components/schemas/LastValue'
          - type: 'null'
          description: 'Adds `roll_forward`: this value carried to `as_of`.'
        k:
          anyOf:
          - type: integer
            maximum: 10000.0
            minimum: 1.0
          - type: 'null'
          title: K
          description: The number of comparables to find, without `peers`.
        currency:
          anyOf:
          - type: string
            pattern: ^[A-Za-z]{3}$
            description: An ISO 4217 code, such as `USD`.
          - type: 'null'
          title: Currency
          description: The currency of the response and of the amounts in `filter`. By default, the company's.
        basis:
          anyOf:
          - type: string
            enum:
            - market
            - round
            - deal
          - type: 'null'
          title: Basis
          description: The kind of value to estimate.
        as_of:
          anyOf:
          - type: string
            maxLength: 40
            description: '`2011`, `2011-06` or `2011-06-30`.'
          - type: 'null'
          title: As Of
          description: Use only what was known on this date, in comparables, models and the company's figures.
        statistic:
          type: string
          enum:
          - median
          - harmonic_mean
          title: Statistic
          default: median
        private_discount:
          anyOf:
          - type: number
            exclusiveMaximum: 1.0
            minimum: 0.0
          - type: 'null'
          title: Private Discount
          description: 0.2 takes 20% off.
        explain:
          type: boolean
          title: Explain
          description: Add `reasons` to each comparable.
          default: false
        format:
          type: string
          enum:
          - json
          - xlsx
          - csv
          title: Format
          default: json
      additionalProperties: false
      type: object
      required:
      - company
      title: ValuationQuery
      description: No method uses a company that is excluded or fails the filter.
    Valued:
      properties:
        revenue:
          anyOf:
          - type: number
          - type: 'null'
          title: Revenue
        revenue_growth:
          anyOf:
          - type: number
          - type: 'null'
          title: Revenue Growth
          description: 0.1 is 10%.
        ebitda:
          anyOf:
          - type: number
          - type: 'null'
          title: Ebitda
        net_income:
          anyOf:
          - type: number
          - type: 'null'
          title: Net Income
        book_value:
          anyOf:
          - type: number
          - type: 'null'
          title: Book Value
        debt:
          anyOf:
          - type: number
          - type: 'null'
          title: Debt
        cash:
          anyOf:
          - type: number
          - type: 'null'
          title: Cash
        id:
          anyOf:
          - type: string
          - type: 'null'
          title: Id
        name:
          anyOf:
          - type: string
          - type: 'null'
          title: Name
      type: object
      required:
      - id
      - name
      title: Valued
      description: The company being valued.
    VerdictIn:
      properties:
        verdict:
          type: string
          enum:
          - approved
          - rejected
          title: Verdict
      additionalProperties: false
      type: object
      required:
      - verdict
      title: VerdictIn
    WorkspaceAnswer:
      properties:
        workspace:
          type: string
          title: Workspace
          description: The name of your key's workspace.
        usage:
          $ref: '#/components/schemas/Usage'
          description: What it holds.
        quotas:
          $ref: '#/components/schemas/Usage'
          description: The most that it may hold.
      type: object
      required:
      - workspace
      - usage
      - quotas
      title: WorkspaceAnswer
    Written:
      properties:
        snapshot:
          anyOf:
          - type: string
          - type: 'null'
          title: Snapshot
          description: Null before the first build.
        revision:
          type: integer
          title: Revision
          description: The store's revision after the write.
        count:
          type: integer
          title: Count
      type: object
      required:
      - snapshot
      - revision
      - count
      title: Written
      description: The write is durable, and already visible on this replica.
  securitySchemes:
    key:
      type: http
      scheme: bearer
